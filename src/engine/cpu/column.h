/*
 * column.h
 *	  Reading several bitmaps of one set, and a column's slices.
 */
#ifndef GBM_CPU_COLUMN_H
#define GBM_CPU_COLUMN_H

#include "engine/cpu/cursor.h"

/* Some bitmaps of a set, and one reader's place in each.  Like a cursor, it only goes forwards. */
typedef struct GbmSetReader
{
	uint32_t blob;
	uint32_t nbitmaps;          /* how many it reads */
	const GbmCodeRange *ranges; /* the codes whose bitmaps they are, or NULL for the set's first */
	uint32_t nranges;
	bool opened;
	GbmWahCursor *cursors; /* [nbitmaps], or NULL for want of memory, or of a next tile */
} GbmSetReader;

/* Neither of these reads or allocates anything. */
extern GbmSetReader gbm_set_reader_of_first(uint32_t blob, uint32_t nbitmaps);
extern GbmSetReader gbm_set_reader_of_codes(uint32_t blob, const GbmCodeRange *ranges,
                                            uint32_t nranges);

/* Visits the reader's bitmaps in turn.  With cursors, it may leave out those empty in this tile. */
typedef void (*GbmBitmapVisitor)(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor,
                                 uint32_t bitmap, void *argument);
extern void gbm_set_reader_sweep(GbmEvaluation *ev, GbmSetReader *reader, GbmBitmapVisitor visit,
                                 void *argument);

/* As gbm_wah_cursor_expand(), for the reader's bitmap number "index". */
extern const uint32_t *gbm_set_reader_expand(GbmEvaluation *ev, GbmSetReader *reader,
                                             uint32_t index, GbmTile tile);

/* Keeps the rows that are set in the reader's first bitmap, or else those that are clear. */
extern void gbm_set_reader_filter(GbmEvaluation *ev, GbmSetReader *reader, GbmTile rows, bool set);

/*
 * The NULL bitmap and the slices of a column over one tile, each expanded when first asked for.
 * An equality column of few codes has slices too, made by ORing its bitmaps.
 */
typedef struct GbmSlices
{
	GbmSetReader *reader;
	GbmTile extent;
	uint32_t nslices;
	const uint32_t *bitmaps[GBM_FIRST_CODE_BITMAP + GBM_MAX_SLICES];
	uint32_t *buffers[GBM_FIRST_CODE_BITMAP + GBM_MAX_SLICES];

	/* What reading each only where rows are has cost so far, in groups.  0 once it is whole. */
	uint32_t picking_costs[GBM_FIRST_CODE_BITMAP + GBM_MAX_SLICES];
} GbmSlices;

/* The reader must pass gbm_set_reader_has_slices(). */
extern void gbm_slices_begin(GbmEvaluation *ev, GbmSlices *slices, GbmSetReader *reader,
                             GbmTile extent);
extern void gbm_slices_end(GbmEvaluation *ev, GbmSlices *slices);

/*
 * A bitmap's groups over a part of the extent, or gbm_tile_zeros or gbm_tile_ones.  They may be
 * anything where the part has no rows.
 */
extern const uint32_t *gbm_slices_get(GbmEvaluation *ev, GbmSlices *slices, uint32_t bitmap,
                                      GbmTile part);

/* Fills in bitmaps[], likewise for the rows of the extent. */
extern void gbm_slices_get_all(GbmEvaluation *ev, GbmSlices *slices);

static inline bool
gbm_set_reader_is_sliced(const GbmEvaluation *ev, const GbmSetReader *reader)
{
	return ev->request->blobs[reader->blob].encoding == GBM_ENCODING_SLICED;
}

#define GBM_MAX_CODES_TO_SLICE 128u

static inline bool
gbm_set_reader_has_slices(const GbmEvaluation *ev, const GbmSetReader *reader)
{
	return gbm_set_reader_is_sliced(ev, reader) ||
	       reader->nbitmaps <= GBM_FIRST_CODE_BITMAP + GBM_MAX_CODES_TO_SLICE;
}

static inline uint32_t
gbm_set_reader_slice_count(const GbmEvaluation *ev, const GbmSetReader *reader)
{
	uint32_t nbitmaps = reader->nbitmaps - GBM_FIRST_CODE_BITMAP;

	return gbm_set_reader_is_sliced(ev, reader) ? nbitmaps : gbm_slice_count(nbitmaps);
}

typedef struct GbmValueState GbmValueState;

/* One reader's place in a column. */
typedef struct GbmColumnReader
{
	const GbmColumn *column;
	GbmSetReader set;     /* a stored column's whole set */
	GbmValueState *state; /* for a computed column, if there is memory to spare */
} GbmColumnReader;

static inline bool
gbm_is_computed(const GbmColumn *column)
{
	return column->nterms > 0;
}

/* For columns[number] of the request.  It reads and allocates nothing. */
static inline GbmColumnReader
gbm_column_reader(const GbmEvaluation *ev, uint32_t number)
{
	const GbmColumn *column = &ev->request->columns[number];
	GbmColumnReader reader = {.column = column};

	if (!gbm_is_computed(column))
		reader.set =
			gbm_set_reader_of_first(column->bitmaps, ev->request->blobs[column->bitmaps].nbitmaps);
	return reader;
}

#endif
