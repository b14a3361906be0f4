/*
 * merge.c
 *	  Feeds stored segments to the segment writer, a column at a time.
 */
#include "postgres.h"

#include "compat.h"

#include "miscadmin.h"
#include "segment/build/segment_writer.h"
#include "segment/column/reader.h"
#include "segment/column/scaled_values.h"
#include "segment/directory.h"
#include "segment/maintain/merge.h"
#include "segment/maintain/rewrite_pieces.h"
#include "utils/memutils.h"
#include "utils/rel.h"

typedef struct MergeSource
{
	GbmRowSource source;
	bool throttled;
	const List *inputs;
	GbmLiveRows *live; /* for each input */
} MergeSource;

GbmMerger
gbm_merger(Relation index)
{
	GbmKeyType *types = gbm_key_types(index);

	return (GbmMerger){index, types, gbm_budget(index, types, gbm_maintenance_bytes()), false};
}

/* The rows of several segments may interleave, so a merge of them must be one piece. */
bool
gbm_merge_size_add(const GbmMerger *merger, GbmMergeSize *size, const GbmSegment *segment)
{
	bool alone = size->nrows == 0;

	CHECK_FOR_INTERRUPTS();
	size->nrows += gbm_segment_live_rows(segment);
	size->stored_bytes += segment->row_map.bundle->nbytes;

	bool fits = size->nrows <= merger->budget.piece_rows;

	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(merger->index); column++)
	{
		const GbmKeyType *type = &merger->types[column];
		GbmColumnSize added = {0};

		gbm_column_add_size(type, segment, column, &added);
		size->column_costs[column] += gbm_column_cost(type, added.nentries, added.image_bytes);
		fits &= size->column_costs[column] <= merger->budget.piece_bytes;
	}
	return alone ? gbm_rewrite_fits(
					   &(GbmRewrite){merger->index, merger->types, &merger->budget, segment})
	             : fits;
}

/* The rows of an input that belong to a piece. */
static GbmLiveRows
rows_of_piece(const MergeSource *merge, int input, int piece)
{
	uint32 first_row = 0;

	if (merge->source.npieces == 1)
		return merge->live[input];
	for (int i = 0; i < piece; i++)
		first_row += merge->source.piece_rows[i];
	return gbm_live_rows_part(&merge->live[input], first_row, merge->source.piece_rows[piece]);
}

static void
read_tids(GbmRowSource *source, int piece, GbmTid *tids)
{
	const MergeSource *merge = (const MergeSource *) source;

	for (int i = 0; i < list_length(merge->inputs); i++)
	{
		GbmLiveRows rows = rows_of_piece(merge, i, piece);

		if (!gbm_live_tids_read(source->index, list_nth(merge->inputs, i), &rows, tids))
			gbm_lost_page(source->index);
		tids += rows.count;
	}
}

/* Narrows the room for a whole segment's column to that for one piece of it. */
static void
narrow_size(const MergeSource *merge, int piece, int column, GbmColumnSize *size)
{
	const GbmRowSource *source = &merge->source;
	const GbmSegment *segment = linitial(merge->inputs);
	const GbmSegmentColumn *stored = &segment->columns[column];

	size->nentries = source->piece_rows[piece];
	if (gbm_column_is_scaled(stored))
		size->image_bytes = gbm_scaled_image_bytes(stored, size->nentries);
	else if (size->image_bytes > source->budget.piece_bytes)
	{
		MemoryContext context =
			AllocSetContextCreate(CurrentMemoryContext, "gpubitmap piece", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);
		GbmLiveRows rows = rows_of_piece(merge, 0, piece);

		if (!gbm_column_measure(source->index, &source->types[column], segment, column, &rows,
		                        &size->image_bytes))
			gbm_lost_page(source->index);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
	}
}

static void
read_column(GbmRowSource *source, int piece, int column, GbmEntries *entries)
{
	const MergeSource *merge = (const MergeSource *) source;
	const GbmKeyType *type = &source->types[column];
	GbmColumnSize size = {0};
	uint32 first_row = 0;

	for (int i = 0; i < list_length(merge->inputs); i++)
		gbm_column_add_size(type, list_nth(merge->inputs, i), column, &size);
	if (source->npieces > 1)
		narrow_size(merge, piece, column, &size);
	size.nimages = Min(size.nimages, size.nentries);
	gbm_entries_prepare(entries, type, size);

	for (int i = 0; i < list_length(merge->inputs); i++)
	{
		GbmLiveRows rows = rows_of_piece(merge, i, piece);

		if (merge->throttled)
			gbm_vacuum_delay_point();
		if (!gbm_column_read(source->index, type, list_nth(merge->inputs, i), column, &rows,
		                     first_row, entries))
			gbm_lost_page(source->index);
		first_row += rows.count;
	}
}

/* Inputs in block order usually give rows in TID order, which saves a sort. */
static int
compare_first_blocks(const ListCell *cell_a, const ListCell *cell_b)
{
	BlockNumber a = ((const GbmSegment *) lfirst(cell_a))->first_block;
	BlockNumber b = ((const GbmSegment *) lfirst(cell_b))->first_block;

	return (a > b) - (a < b);
}

GbmSegment *
gbm_merge(const GbmMerger *merger, const List *inputs)
{
	List *ordered = list_copy(inputs);
	MergeSource merge = {
		.source = {.index = merger->index,
	               .types = merger->types,
	               .budget = merger->budget,
	               .fallback = GBM_FALLBACK_ALWAYS,
	               .npieces = 1,
	               .read_tids = read_tids,
	               .read_column = read_column},
		.throttled = merger->throttled,
		.inputs = ordered,
		.live = palloc(list_length(inputs) * sizeof(GbmLiveRows)),
	};

	list_sort(ordered, compare_first_blocks);
	for (int i = 0; i < list_length(ordered); i++)
	{
		if (!gbm_live_rows_read(merger->index, list_nth(ordered, i), &merge.live[i]))
			gbm_lost_page(merger->index);
		merge.source.piece_rows[0] += merge.live[i].count;
	}
	if (list_length(inputs) == 1)
		merge.source.npieces = gbm_rewrite_divide(
			&(GbmRewrite){merger->index, merger->types, &merger->budget, linitial(inputs)},
			merge.live, merge.source.piece_rows);
	return gbm_segment_write(&merge.source);
}
