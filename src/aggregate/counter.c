/*
 * counter.c
 *	  Decides which blocks the bitmaps can answer for, and runs the passes over them.
 */
#include "postgres.h"

#include "access/xact.h"

#include "compat.h"
#include "aggregate/pass.h"
#include "aggregate/counter.h"
#include "query/bind/bind.h"
#include "query/request/program.h"
#include "storage/test_point.h"

/* After this many VACUUMs have got in the way, no page counts as all-visible. */
#define VISIBILITY_TRIES 4

/* A segment up to this size that cannot be tallied costs only the pages of its own matches. */
#define SMALL_SEGMENT_ROWS 65536

/* What an input is used for.  It may be both. */
typedef struct Input
{
	GbmAxisSource *axis;
	GbmFilter *filter; /* ANDed with the scan's */
} Input;

struct GbmTallier
{
	GbmGroups *groups;
	GbmCursor *cursor;
	GbmReader *reader;
	Relation heap;
	const GbmFilter *filter;
	int ninputs;
	Input *inputs;
	GbmMeasureSource measures[GBM_MAX_ACCUMULATORS];
	uint32 max_cells;
	GbmBlockSet heap_blocks; /* its range is the one being absorbed */
};

static Node *
input_expr(List *inputs, int input)
{
	return (Node *) list_nth_node(TargetEntry, inputs, input)->expr;
}

static bool
bind_axis(GbmTallier *tallier, List *inputs, int input, ExprContext *econtext)
{
	GbmScope driver = gbm_driver_scope(tallier->reader->scope);
	GbmAxisSource *axis = tallier->inputs[input].axis = palloc(sizeof(GbmAxisSource));

	if (!gbm_axis_match(&driver, input_expr(inputs, input), axis))
		return false;
	if (axis->kind == GBM_AXIS_FUNCTION)
		axis->function = gbm_function_bind(&driver, input_expr(inputs, input), econtext);
	return axis->kind != GBM_AXIS_FUNCTION || axis->function != NULL;
}

static bool
bind_accumulator(GbmTallier *tallier, List *inputs, int number, ExprContext *econtext)
{
	const GbmAccumulator *accumulator = &tallier->groups->aggregation->accumulators[number];
	const GbmScope *scope = tallier->reader->scope;
	GbmScope driver = gbm_driver_scope(scope);
	int filter = accumulator->filter;

	if (filter != GBM_NO_INPUT && tallier->inputs[filter].filter == NULL)
	{
		GbmPredicate *predicate = gbm_predicate_match(scope, input_expr(inputs, filter));

		if (predicate == NULL)
			return false;
		tallier->inputs[filter].filter =
			gbm_filter_join(GBM_FILTER_AND, list_make2((void *) tallier->filter,
		                                               gbm_bind(scope, predicate, econtext)));
	}
	if (accumulator->kind == GBM_ACCUMULATE_DISTINCT)
		return bind_axis(tallier, inputs, accumulator->argument.input, econtext);
	return accumulator->kind == GBM_ACCUMULATE_ROWS ||
	       gbm_measure_match(&driver, accumulator, input_expr(inputs, accumulator->argument.input),
	                         &tallier->measures[number]);
}

GbmTallier *
gbm_tallier_create(GbmGroups *groups, GbmCursor *cursor, Relation heap, List *inputs,
                   ExprContext *econtext)
{
	const GbmAggregation *aggregation = groups->aggregation;

	/*
	 * A serializable transaction must take a predicate lock on each row.  If snapshots can expire,
	 * VACUUM may mark a page all-visible although ours does not see all of its rows.
	 */
	if (IsolationIsSerializable() || gbm_snapshots_can_expire() ||
	    gbm_filter_is(cursor->selection.filter, GBM_NO))
		return NULL;

	GbmTallier *tallier = palloc(sizeof(GbmTallier));

	*tallier = (GbmTallier){.groups = groups,
	                        .cursor = cursor,
	                        .reader = cursor->reader,
	                        .heap = heap,
	                        .filter = cursor->selection.filter,
	                        .ninputs = list_length(inputs),
	                        .inputs = palloc0(list_length(inputs) * sizeof(Input)),
	                        .max_cells = gbm_pass_max_cells(aggregation),
	                        .heap_blocks = {.context = CurrentMemoryContext}};
	for (int key = 0; key < aggregation->nkeys; key++)
	{
		if (!bind_axis(tallier, inputs, aggregation->keys[key].input, econtext))
			return NULL;
	}
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (!bind_accumulator(tallier, inputs, i, econtext))
			return NULL;
	}
	return tallier;
}

/*
 * A page's all-visible bit says something of a view's TIDs only if no bulk delete finished between
 * fixing the view and reading the bit.  Otherwise the view may hold a TID that VACUUM has removed.
 */
static void
find_not_all_visible(GbmTallier *tallier)
{
	GbmBlockSet *blocks = &tallier->heap_blocks;

	for (int tries = 0; tries < VISIBILITY_TRIES; tries++)
	{
		gbm_block_set_reset(blocks, blocks->range);
		gbm_block_set_add_not_all_visible(blocks, tallier->heap);
		gbm_test_point("map_copied");
		if (gbm_test_point("counter_check") || !gbm_reader_saw_vacuum(tallier->reader))
		{
			gbm_test_point("counter_checked");
			return;
		}
		gbm_reader_renew(tallier->reader);
	}
	gbm_block_set_add(blocks, blocks->range);
}

static void
add_blocks_of(GbmTallier *tallier, const GbmTid *tids, uint32 count)
{
	for (uint32 i = 0; i < count; i++)
		gbm_block_set_add(&tallier->heap_blocks,
		                  (GbmWindow){GBM_TID_BLOCK(tids[i]), GBM_TID_BLOCK(tids[i]) + 1});
}

/* Leaves a segment's matches to the heap, and with them whatever else is on their pages. */
static void
leave_to_heap(GbmTallier *tallier, int index, int number)
{
	const GbmSegment *segment = &tallier->reader->views[index]->segments[number];
	GbmSelection selection = {.filter = tallier->filter, .window = tallier->heap_blocks.range};

	if (index != 0 || segment->nrows > SMALL_SEGMENT_ROWS)
	{
		gbm_block_set_add(&tallier->heap_blocks, gbm_segment_blocks(segment));
		return;
	}

	GbmBatch *batch = gbm_batch_begin(tallier->reader, &selection);
	GbmResult result = {.tids = palloc(segment->nrows * sizeof(GbmTid))};

	batch->parts.header.output = GBM_OUTPUT_ROWS;
	batch->parts.header.capacity = segment->nrows;
	gbm_batch_add(batch, number);
	gbm_batch_run(batch, &result);
	if (tallier->reader->expired == NULL)
		add_blocks_of(tallier, result.tids, result.nrows);
	gbm_batch_end(batch);
}

/* Whether the segment has rows to consider; and if so, whether every filter decides them all. */
static bool
segment_matters(GbmTallier *tallier, int index, int number, bool *is_exact)
{
	GbmReader *reader = tallier->reader;
	GbmWindow blocks = gbm_window_overlap(
		gbm_segment_blocks(&reader->views[index]->segments[number]), tallier->heap_blocks.range);

	*is_exact = true;
	if (gbm_block_set_has_all(&tallier->heap_blocks, blocks) ||
	    (!gbm_program_can_match(reader, tallier->filter, index, number, is_exact) && index == 0))
		return false;
	for (int i = 0; i < tallier->ninputs; i++)
	{
		if (tallier->inputs[i].filter != NULL)
			gbm_program_can_match(reader, tallier->inputs[i].filter, index, number, is_exact);
	}
	return true;
}

/* NULL if the segment has too many buckets, or too many combinations of them. */
static GbmTalliedSegment *
prepare_segment(GbmTallier *tallier, int number)
{
	GbmTalliedSegment *segment =
		palloc0(sizeof(GbmTalliedSegment) + tallier->ninputs * sizeof(GbmSegmentAxis));

	segment->number = number;
	for (int i = 0; i < tallier->ninputs; i++)
	{
		if (tallier->inputs[i].axis != NULL &&
		    !gbm_axis_prepare(tallier->inputs[i].axis, tallier->reader, number, tallier->filter,
		                      tallier->max_cells, &segment->axes[i]))
			return NULL;
	}
	for (int i = 0; i < tallier->groups->ntallies; i++)
	{
		if (gbm_tally_cells(&tallier->groups->tallies[i], segment) > tallier->max_cells)
			return NULL;
	}
	return segment;
}

static List *
choose_segments(GbmTallier *tallier)
{
	GbmReader *reader = tallier->reader;
	List *segments = NIL;

	for (int i = 0; i < tallier->ninputs; i++)
	{
		if (tallier->inputs[i].axis != NULL)
			tallier->inputs[i].axis->recent.count = 0; /* it was in an earlier attempt's memory */
	}
	for (int index = 0; index < reader->scope->nindexes; index++)
	{
		for (int number = 0; number < reader->views[index]->nsegments; number++)
		{
			GbmTalliedSegment *segment;
			bool is_exact;

			if (!segment_matters(tallier, index, number, &is_exact) || (index != 0 && is_exact))
				continue;
			if (is_exact && (segment = prepare_segment(tallier, number)) != NULL)
				segments = lappend(segments, segment);
			else
				leave_to_heap(tallier, index, number);
		}
	}
	return segments;
}

/* Does the tally need a pass with this filter?  Groups come from rows that no FILTER has seen. */
static bool
needs_pass(const GbmAggregation *aggregation, const GbmTally *tally, int filter)
{
	if (tally->distinct >= 0)
		return aggregation->accumulators[tally->distinct].filter == filter;
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (aggregation->accumulators[i].filter == filter &&
		    aggregation->accumulators[i].kind != GBM_ACCUMULATE_DISTINCT)
			return true;
	}
	return filter == GBM_NO_INPUT && tally->naxes > 0;
}

static void
run_passes(GbmTallier *tallier, List *segments)
{
	GbmGroups *groups = tallier->groups;
	GbmPass pass = {
		.groups = groups,
		.reader = tallier->reader,
		.selection = {.window = tallier->heap_blocks.range, .blocks = &tallier->heap_blocks},
		.measures = tallier->measures,
		.max_cells = tallier->max_cells};

	for (pass.tally = groups->tallies; pass.tally < groups->tallies + groups->ntallies;
	     pass.tally++)
	{
		for (pass.filter = GBM_NO_INPUT; pass.filter < tallier->ninputs; pass.filter++)
		{
			if (!needs_pass(groups->aggregation, pass.tally, pass.filter))
				continue;
			pass.selection.filter =
				pass.filter == GBM_NO_INPUT ? tallier->filter : tallier->inputs[pass.filter].filter;
			gbm_pass_run(&pass, segments);
		}
	}
}

static void
attempt_absorb(void *argument)
{
	GbmTallier *tallier = argument;
	GbmCursor *cursor = tallier->cursor;

	find_not_all_visible(tallier);
	gbm_candidates_update(&cursor->candidates, tallier->reader, tallier->filter, cursor->context);
	add_blocks_of(tallier, cursor->candidates.tids, cursor->candidates.count);

	List *segments = choose_segments(tallier);

	gbm_groups_begin_tentative(tallier->groups);
	run_passes(tallier, segments);
	gbm_groups_end_tentative(tallier->groups, tallier->reader->expired == NULL);
}

const GbmBlockSet *
gbm_tallier_absorb(GbmTallier *tallier, GbmWindow range)
{
	gbm_block_set_reset(&tallier->heap_blocks, range);
	gbm_reader_run(tallier->reader, attempt_absorb, tallier);
	return &tallier->heap_blocks;
}
