/*
 * spooled_column.h
 *	  One column of the rows that wait to become a segment.
 */
#ifndef GBM_SPOOLED_COLUMN_H
#define GBM_SPOOLED_COLUMN_H

#include "access/htup_details.h"
#include "segment/column/packing.h"
#include "segment/column/pieces.h"

#define GBM_BATCH_ROWS MaxHeapTuplesPerPage

/* One column of some rows. */
typedef struct GbmColumnBatch
{
	Datum values[GBM_BATCH_ROWS];
	bool isnull[GBM_BATCH_ROWS];
} GbmColumnBatch;

typedef struct GbmSpooledPiece
{
	GbmColumnSize size;
	GbmPacks entries;
	GbmPacks rows;
	uint64 images_offset;
} GbmSpooledPiece;

typedef struct GbmSpooledColumn
{
	const GbmKeyType *type;
	GbmPacker entries;  /* keys, or the lengths of images */
	GbmStream *images;  /* unless keys are 64-bit */
	GbmPacker *rows;    /* for an array column: each entry's row */
	GbmColumnSize size; /* of the piece that is being added to; unused for plain keys */
	GbmSpooledPiece pieces[GBM_MAX_PLANNED_PIECES + 1];
} GbmSpooledColumn;

/* Such a column takes the same memory for each row, whatever its values. */
static inline bool
gbm_is_plain_key(const GbmKeyType *type)
{
	return gbm_key_is_fixed(type) && !type->is_array;
}

static inline int
gbm_spooled_column_streams(const GbmKeyType *type)
{
	return 1 + !gbm_key_is_fixed(type) + type->is_array;
}

/* Starts a zeroed column, or starts it again after a reset of the spool. */
extern void gbm_spooled_column_begin(GbmSpooledColumn *column, const GbmKeyType *type,
                                     GbmSpool *spool);

static inline void
gbm_spooled_column_add_key(GbmSpooledColumn *column, Datum value, bool isnull)
{
	gbm_pack(&column->entries, isnull ? GBM_MARK_NULL_ROW : GBM_MARK_VALUE,
	         gbm_key_from_datum(column->type, value));
}

/* For any but plain keys.  The value is detoasted.  Leaks into CurrentMemoryContext. */
extern void gbm_spooled_column_add_sized(GbmSpooledColumn *column, uint32 row, Datum value,
                                         bool isnull);

/*
 * Adds to *size what a batch would add to a column of images.  False if the batch cannot be added
 * whole, since it holds arrays or toasted values.
 */
extern bool gbm_batch_measure(const GbmKeyType *type, const GbmColumnBatch *batch, uint32 count,
                              GbmColumnSize *size);

extern void gbm_spooled_column_add_batch(GbmSpooledColumn *column, const GbmColumnBatch *batch,
                                         uint32 count);

extern void gbm_spooled_column_end_piece(GbmSpooledColumn *column, int piece, uint32 nrows);
extern void gbm_spooled_column_read(const GbmSpooledColumn *column, int piece, GbmEntries *entries);

#endif
