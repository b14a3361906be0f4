/*
 * held_rows.h
 *	  Rows that a COPY keeps in its own memory, so that they can skip the pending list.
 *
 * No other backend can see such a row, or remove its heap tuple, before the transaction ends.  So
 * it only has to reach the index before the COPY ends, and before this backend runs a query.
 */
#ifndef GBM_HELD_ROWS_H
#define GBM_HELD_ROWS_H

#include "lib/stringinfo.h"
#include "utils/relcache.h"

typedef struct GbmHeldRows GbmHeldRows;

/* For _PG_init(). */
extern void gbm_held_rows_init(void);

/* NULL unless a COPY is inserting its own rows, and will call for gbm_held_rows_end(). */
extern GbmHeldRows *gbm_held_rows_begin(Relation index);

/* Takes a copy of a pending row.  If memory is short, all that are held go to their indexes. */
extern void gbm_held_rows_add(GbmHeldRows *held, const StringInfoData *row);

/* Puts the rows in the index.  An abort drops them instead. */
extern void gbm_held_rows_end(GbmHeldRows *held);

/* For whoever reads an index other than through a query. */
extern void gbm_held_rows_release_all(void);

#endif
