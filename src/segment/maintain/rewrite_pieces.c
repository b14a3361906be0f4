/*
 * rewrite_pieces.c
 *	  Plans even pieces by the average length of the values, and halves those that prove too large.
 */
#include "postgres.h"

#include "segment/column/dictionary.h"
#include "segment/column/pieces.h"
#include "segment/column/reader.h"
#include "segment/directory.h"
#include "segment/maintain/rewrite_pieces.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/*
 * The directory's counts of elements and image bytes include those of dead rows.  Going by them, a
 * segment that once filled the budget could never be rewritten, however many rows had died.  So
 * they are scaled by the share of its rows that are live.
 */
static uint64
likely_cost(const GbmKeyType *type, const GbmSegment *segment, int column)
{
	uint32 nlive = gbm_segment_live_rows(segment);
	GbmColumnSize bound = {0};

	gbm_column_add_size(type, segment, column, &bound);
	return gbm_column_cost(type, type->is_array ? bound.nentries * nlive / segment->nrows : nlive,
	                       bound.image_bytes * nlive / segment->nrows);
}

/* A few of a segment's rows may each have a value of their own, taken to be of average length. */
static uint64
piece_cost(const GbmKeyType *type, const GbmSegment *segment, int column, uint32 nrows)
{
	const GbmSegmentColumn *stored = &segment->columns[column];
	uint32 nimages = gbm_column_is_scaled(stored) ? segment->nrows : Max(stored->ndistinct, 1);
	GbmColumnSize bound = {0};

	gbm_column_add_size(type, segment, column, &bound);
	return gbm_column_cost(type, nrows, bound.image_bytes * Min(nrows, nimages) / nimages);
}

static bool
fits_in_pieces(const GbmRewrite *rewrite, int npieces)
{
	const GbmSegment *segment = rewrite->segment;
	uint32 nrows = (gbm_segment_live_rows(segment) + npieces - 1) / npieces;
	bool fits = nrows <= rewrite->budget->piece_rows;

	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(rewrite->index); column++)
	{
		const GbmKeyType *type = &rewrite->types[column];

		fits &= (npieces == 1
		             ? likely_cost(type, segment, column)
		             : piece_cost(type, segment, column, nrows)) <= rewrite->budget->piece_bytes;
	}
	return fits;
}

/* 0 if the budget allows too few. */
static int
count_pieces(const GbmRewrite *rewrite)
{
	for (int npieces = 1; npieces <= rewrite->budget->max_pieces; npieces++)
		if (fits_in_pieces(rewrite, npieces))
			return npieces;
	return 0;
}

bool
gbm_rewrite_fits(const GbmRewrite *rewrite)
{
	return count_pieces(rewrite) > 0;
}

/* Reads the column, unless even its whole dictionary would fit. */
static bool
images_fit(const GbmRewrite *rewrite, int column, const GbmLiveRows *rows)
{
	const GbmKeyType *type = &rewrite->types[column];
	const GbmSegmentColumn *stored = &rewrite->segment->columns[column];
	size_t piece_bytes = rewrite->budget->piece_bytes;
	uint64 image_bytes;

	if (gbm_column_has_keys(type, stored) ||
	    gbm_column_cost(type, rows->count, stored->dictionary.nbytes) <= piece_bytes)
		return true;
	if (!gbm_column_measure(rewrite->index, type, rewrite->segment, column, rows, &image_bytes))
		gbm_lost_page(rewrite->index);
	return gbm_column_cost(type, rows->count, image_bytes) <= piece_bytes;
}

/* Resets CurrentMemoryContext. */
static bool
piece_fits(const GbmRewrite *rewrite, const GbmLiveRows *live, uint32 first_row, uint32 nrows)
{
	bool fits = true;

	for (int column = 0; fits && column < IndexRelationGetNumberOfKeyAttributes(rewrite->index);
	     column++)
	{
		GbmLiveRows rows = gbm_live_rows_part(live, first_row, nrows);

		fits = images_fit(rewrite, column, &rows);
		MemoryContextReset(CurrentMemoryContext);
	}
	return fits;
}

int
gbm_rewrite_divide(const GbmRewrite *rewrite, const GbmLiveRows *live, uint32 *piece_rows)
{
	int nplanned = Max(count_pieces(rewrite), 1);
	uint32 even_rows = (live->count + nplanned - 1) / nplanned;
	int npieces = 0;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap rewrite", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (uint32 first_row = 0; first_row < live->count; first_row += piece_rows[npieces++])
	{
		uint32 nrows = Min(live->count - first_row, even_rows);

		/* There must stay room for as many even pieces as were planned. */
		bool may_halve =
			rewrite->budget->max_pieces > 1 && npieces + nplanned < GBM_MAX_COLUMN_PIECES;

		while (may_halve && nrows > 1 && !piece_fits(rewrite, live, first_row, nrows))
			nrows = (nrows + 1) / 2;
		piece_rows[npieces] = nrows;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return npieces;
}
