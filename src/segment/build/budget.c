/*
 * budget.c
 *	  The model of memory use behind segment sizes.
 */
#include "postgres.h"

#include "engine/engine.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "segment/build/budget.h"
#include "segment/column/pieces.h"
#include "segment/options.h"
#include "utils/rel.h"

#define MIN_TOTAL_BYTES ((size_t) 1 << 20)
#define MAX_BUFFER_BYTES ((size_t) 4 << 20)

/* A whole segment of 72-byte strings.  One more piece makes every column merge its dictionary. */
#define MAX_PIECE_BYTES ((size_t) 480 << 20)

/* A merge of dictionaries holds a value and some buffers for each piece, beside a piece's slots. */
#define BYTES_PER_MERGED_PIECE (GBM_MAX_KEY_BYTES + GBM_MAX_KEY_BYTES / 2)

/*
 * An entry's slot, mark and position, its place in each of a ranking's two arrays, and the engine's
 * scratch space for ranking it.
 */
#define ENTRY_BYTES (8 + 1 + 4 + 4 + 4 + GBM_RANK_BYTES_PER_VALUE)

/* An image's start, and if it is distinct its header, padding, Datum and place in the sort. */
#define IMAGE_BYTES (4 + 4 + 7 + 8 + 4 - GBM_RANK_BYTES_PER_VALUE)

/* An array entry's row. */
#define ELEMENT_BYTES 4

/* The row that fills a piece may have an element for each of its bytes. */
StaticAssertDecl(MAX_PIECE_BYTES / (ENTRY_BYTES + ELEMENT_BYTES) + GBM_MAX_KEY_BYTES <
                     GBM_MAX_SEGMENT_ROWS,
                 "a piece of an array column has few enough entries");

static size_t aside_bytes;

void
gbm_maintenance_set_aside(size_t nbytes)
{
	aside_bytes = nbytes;
}

size_t
gbm_maintenance_bytes(void)
{
	bool autovacuum = MyBackendType == B_AUTOVAC_WORKER && autovacuum_work_mem != -1;
	size_t nbytes = (size_t) (autovacuum ? autovacuum_work_mem : maintenance_work_mem) * 1024;

	return nbytes - Min(aside_bytes, nbytes / 2);
}

uint64
gbm_column_cost(const GbmKeyType *type, uint64 nentries, uint64 image_bytes)
{
	uint64 each = ENTRY_BYTES + (type->is_array ? ELEMENT_BYTES : 0) +
	              (gbm_key_is_fixed(type) ? 0 : IMAGE_BYTES);

	/* Sorting by a comparison function needs a second copy of the images, as values. */
	return nentries * each + image_bytes * (type->kind == GBM_KEY_COMPARED ? 2 : 1);
}

/*
 * An engine takes memory for every bitmap of a column, however few rows it encodes.  So where there
 * may be a bitmap for each of millions of values, a segment is one piece.
 */
static int
count_pieces(Relation index, const GbmKeyType *types, size_t piece_bytes)
{
	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index); column++)
		if (types[column].is_array)
			return 1;
	if (gbm_option_encoding(index) == GBM_ENCODING_EQUALITY)
		return 1;
	return Max(Min(piece_bytes / BYTES_PER_MERGED_PIECE, GBM_MAX_PLANNED_PIECES), 1);
}

GbmBudget
gbm_budget(Relation index, const GbmKeyType *types, size_t total_bytes)
{
	size_t total = Max(total_bytes, MIN_TOTAL_BYTES);
	size_t useful = (size_t) GBM_TARGET_SEGMENT_ROWS * ENTRY_BYTES;
	GbmBudget budget;

	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index); column++)
		if (types[column].is_array || !gbm_key_is_fixed(&types[column]))
			useful = MAX_PIECE_BYTES;

	budget.piece_bytes = Min(total / 8 * 7, useful);
	budget.buffer_bytes = Min(total / 32, MAX_BUFFER_BYTES);
	budget.spool_bytes = total - budget.piece_bytes - budget.buffer_bytes;
	budget.piece_rows = Min(budget.piece_bytes / ENTRY_BYTES, GBM_TARGET_SEGMENT_ROWS);
	budget.max_pieces = count_pieces(index, types, budget.piece_bytes);
	budget.max_rows = Min(budget.piece_rows * budget.max_pieces, GBM_TARGET_SEGMENT_ROWS);
	return budget;
}

bool
gbm_budget_is_ample(Relation index, size_t total_bytes)
{
	const GbmKeyType *types = gbm_key_types(index);

	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index); column++)
		if (!gbm_key_is_fixed(&types[column]))
			return false;
	return gbm_budget(index, types, total_bytes).max_rows == GBM_TARGET_SEGMENT_ROWS;
}
