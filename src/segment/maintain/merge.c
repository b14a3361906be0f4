/*
 * merge.c
 *	  Feeds stored segments to the segment writer, a column at a time.
 */
#include "postgres.h"

#include "compat.h"

#include "miscadmin.h"
#include "segment/build/segment_writer.h"
#include "segment/column/reader.h"
#include "segment/directory.h"
#include "segment/maintain/merge.h"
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

/*
 * The directory's counts of elements and image bytes include those of dead rows.  Going by them, a
 * segment that once filled the budget could never be rewritten, however many rows had died.  So for
 * a segment that is rewritten alone, they are scaled by the share of its rows that are live.
 */
static uint64
likely_cost(const GbmKeyType *type, const GbmSegment *segment, GbmColumnSize bound)
{
	uint32 nlive = gbm_segment_live_rows(segment);

	return gbm_column_cost(type, type->is_array ? bound.nentries * nlive / segment->nrows : nlive,
	                       bound.image_bytes * nlive / segment->nrows);
}

bool
gbm_merge_size_add(const GbmMerger *merger, GbmMergeSize *size, const GbmSegment *segment)
{
	bool alone = size->nrows == 0;

	CHECK_FOR_INTERRUPTS();
	size->nrows += gbm_segment_live_rows(segment);
	size->stored_bytes += segment->row_map.bundle->nbytes;

	bool fits = size->nrows <= merger->budget.max_rows;

	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(merger->index); column++)
	{
		const GbmKeyType *type = &merger->types[column];
		GbmColumnSize added = {0};

		gbm_column_add_size(type, segment, column, &added);
		size->column_costs[column] += gbm_column_cost(type, added.nentries, added.image_bytes);
		fits &= (alone ? likely_cost(type, segment, added) : size->column_costs[column]) <=
		        merger->budget.column_bytes;
	}
	return fits;
}

static void
read_tids(GbmRowSource *source, GbmTid *tids)
{
	const MergeSource *merge = (const MergeSource *) source;

	for (int i = 0; i < list_length(merge->inputs); i++)
	{
		const GbmSegment *input = list_nth(merge->inputs, i);

		if (!gbm_live_tids_read(source->index, input, &merge->live[i], tids))
			gbm_lost_page(source->index);
		tids += gbm_segment_live_rows(input);
	}
}

static void
read_column(GbmRowSource *source, int column, GbmEntries *entries)
{
	const MergeSource *merge = (const MergeSource *) source;
	const GbmKeyType *type = &source->types[column];
	GbmColumnSize size = {0};
	uint32 first_row = 0;

	for (int i = 0; i < list_length(merge->inputs); i++)
		gbm_column_add_size(type, list_nth(merge->inputs, i), column, &size);
	gbm_entries_prepare(entries, type, size);

	for (int i = 0; i < list_length(merge->inputs); i++)
	{
		const GbmSegment *input = list_nth(merge->inputs, i);

		if (merge->throttled)
			gbm_vacuum_delay_point();
		if (!gbm_column_read(source->index, type, input, column, &merge->live[i], first_row,
		                     entries))
			gbm_lost_page(source->index);
		first_row += gbm_segment_live_rows(input);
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
		.source = {merger->index, merger->types, merger->budget, GBM_FALLBACK_ALWAYS, 0, read_tids,
	               read_column},
		.throttled = merger->throttled,
		.inputs = ordered,
		.live = palloc(list_length(inputs) * sizeof(GbmLiveRows)),
	};

	list_sort(ordered, compare_first_blocks);
	for (int i = 0; i < list_length(ordered); i++)
	{
		const GbmSegment *input = list_nth(ordered, i);

		if (!gbm_live_rows_read(merger->index, input, &merge.live[i]))
			gbm_lost_page(merger->index);
		merge.source.nrows += gbm_segment_live_rows(input);
	}
	return gbm_segment_write(&merge.source);
}
