/*
 * pending_columns.h
 *	  The rows of a pending list's full pages, decoded once into columns that backends share.
 *
 * Without them each query would copy and decode every pending row.  With them it reads only the
 * pages that were added since, and of the others only the columns that it tests.
 */
#ifndef GBM_PENDING_COLUMNS_H
#define GBM_PENDING_COLUMNS_H

#include "engine/format.h"
#include "storage/meta.h"

typedef struct GbmPendingColumns
{
	uint32 nrows;
	int ncolumns;
	uint32 by_reference; /* a bit for each column */
	const GbmTid *tids;
	const uint32 *nulls; /* likewise, for each row */
	const Datum *values; /* column after column; an offset in bytes[] in place of a pointer */
	const char *bytes;
	uint64 nbytes;
} GbmPendingColumns;

/*
 * Fills in the columns of the list's first pages, if it has enough for that to pay, and makes the
 * caller's copy of the metapage describe the rest.  They last until CurrentMemoryContext is reset.
 * False if a page has another owner by now.
 */
extern bool gbm_pending_columns_take(Relation index, GbmMeta *meta, GbmPendingColumns *columns);

static inline bool
gbm_pending_columns_is_null(const GbmPendingColumns *columns, uint32 row, int column)
{
	return (columns->nulls[row] >> column & 1) != 0;
}

static inline Datum
gbm_pending_columns_value(const GbmPendingColumns *columns, uint32 row, int column)
{
	Datum value = columns->values[(Size) column * columns->nrows + row];

	return (columns->by_reference >> column & 1) != 0 ? PointerGetDatum(columns->bytes + value)
	                                                  : value;
}

#endif
