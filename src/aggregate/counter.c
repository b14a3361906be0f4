/*
 * counter.c
 *	  Decides which segments the bitmaps can answer for, and how their codes fall into buckets.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/tlist.h"

#include "aggregate/counter.h"
#include "aggregate/element_census.h"
#include "aggregate/measure.h"
#include "aggregate/measure_list.h"
#include "aggregate/pending.h"
#include "aggregate/stray_search.h"
#include "aggregate/tallies.h"
#include "query/bind/bind.h"
#include "query/request/program.h"

/* A segment up to this size that cannot be counted costs only the pages of its own matches. */
#define SMALL_SEGMENT_ROWS 65536

/*
 * From this many cells on, it pays to have segments share them even if the engine must then
 * compute.  With joined columns it computes anyway.
 */
#define MANY_CELLS 256

struct GbmCounter
{
	GbmGroups *groups;
	GbmReader *reader;
	GbmVisibility *visibility;
	GbmPendingCounter *pending;
	const GbmFilter *filter;
	const GbmFilter *scan_filter; /* without a join's filters, which may be wrong for its strays */
	List *join_strays;
	int ninputs;
	GbmAxisSource *axes;        /* by input */
	GbmFilter **conditions;     /* by input, for those that are a FILTER */
	GbmMeasureSource *measures; /* by accumulator */
	uint32 max_cells;
	GbmWindow range; /* that is being absorbed */
};

static Node *
input_expr(List *inputs, int input)
{
	return (Node *) list_nth_node(TargetEntry, inputs, input)->expr;
}

static bool
bind_axes(GbmCounter *counter, List *inputs, ExprContext *econtext)
{
	GbmScope driver = gbm_driver_scope(counter->reader->scope);
	List *exprs = get_tlist_exprs(inputs, true);

	if (gbm_axes_match(&driver, counter->groups->aggregation, exprs, counter->axes) != NULL)
		return false;
	for (int i = 0; i < counter->ninputs; i++)
	{
		gbm_axis_bind(&counter->axes[i], &driver, econtext);
		if (counter->axes[i].npercentiles > 0)
			counter->axes[i].parts[0]->focus = gbm_groups_focus(counter->groups, i);
	}
	if (counter->groups->tallies != NULL)
		gbm_tallies_admit(counter->groups->tallies, &driver, counter->axes, econtext);
	for (int i = 0; i < counter->ninputs && counter->groups->tallies == NULL; i++)
		gbm_axis_follow(&counter->axes[i]);
	return true;
}

static bool
bind_accumulator(GbmCounter *counter, List *inputs, int number, ExprContext *econtext)
{
	const GbmAccumulator *accumulator = &counter->groups->aggregation->accumulators[number];
	const GbmScope *scope = counter->reader->scope;
	GbmScope driver = gbm_driver_scope(scope);
	int filter = accumulator->filter;

	if (filter != GBM_NO_INPUT && counter->conditions[filter] == NULL)
	{
		GbmPredicate *predicate = gbm_predicate_match(scope, input_expr(inputs, filter));

		if (predicate == NULL)
			return false;
		counter->conditions[filter] = gbm_bind(scope, predicate, econtext);
	}
	if (!gbm_asks(accumulator, GBM_ASKS_MEASURE))
		return true;
	if (!gbm_measure_match(&driver, accumulator, input_expr(inputs, accumulator->argument.input),
	                       counter->groups->tallies != NULL, &counter->measures[number]))
		return false;
	gbm_measure_bind(&driver, &counter->measures[number], econtext);
	return true;
}

static bool
bind_join_filters(GbmCounter *counter, List *filters, ExprContext *econtext)
{
	const GbmScope *scope = counter->reader->scope;
	GbmPredicate *predicate = gbm_predicate_match(scope, (Node *) make_ands_explicit(filters));

	if (predicate != NULL)
		counter->filter =
			gbm_filter_join(GBM_FILTER_AND, list_make2((void *) counter->filter,
		                                               gbm_bind(scope, predicate, econtext)));
	return predicate != NULL;
}

GbmCounter *
gbm_counter_create(GbmGroups *groups, GbmCursor *cursor, Relation heap, List *inputs,
                   const GbmJoinedScan *join, ExprContext *econtext)
{
	const GbmAggregation *aggregation = groups->aggregation;

	if (!gbm_can_skip_heap() || gbm_filter_is(cursor->selection.filter, GBM_NO))
		return NULL;

	GbmCounter *counter = palloc(sizeof(GbmCounter));

	*counter =
		(GbmCounter){.groups = groups,
	                 .reader = cursor->reader,
	                 .visibility = gbm_visibility_create(heap, cursor->reader->snapshot,
	                                                     &cursor->reader->counts->visibility),
	                 .pending = gbm_pending_counter_create(groups, cursor, inputs, join, econtext),
	                 .filter = cursor->selection.filter,
	                 .scan_filter = cursor->selection.filter,
	                 .join_strays = join != NULL ? join->strays : NIL,
	                 .ninputs = list_length(inputs),
	                 .axes = palloc(list_length(inputs) * sizeof(GbmAxisSource)),
	                 .conditions = palloc0(list_length(inputs) * sizeof(GbmFilter *)),
	                 .measures = palloc0(aggregation->naccumulators * sizeof(GbmMeasureSource)),
	                 .max_cells = gbm_pass_max_cells(aggregation)};
	if (join != NULL && join->filters != NIL &&
	    !bind_join_filters(counter, join->filters, econtext))
		return NULL;
	if (!bind_axes(counter, inputs, econtext))
		return NULL;
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (!bind_accumulator(counter, inputs, i, econtext))
			return NULL;
	}
	return counter;
}

GbmCounter *
gbm_counter_copy(const GbmCounter *original, GbmCursor *cursor, Relation heap, List *inputs,
                 ExprContext *econtext)
{
	GbmCounter *counter = memcpy(palloc(sizeof(GbmCounter)), original, sizeof(GbmCounter));
	GbmReader *reader = counter->reader = cursor->reader;

	counter->visibility =
		gbm_visibility_create(heap, reader->snapshot, &reader->counts->visibility);
	counter->pending = gbm_pending_counter_create(counter->groups, cursor, inputs, NULL, econtext);
	return counter;
}

static void
add_blocks_of(GbmCounter *counter, const GbmTid *tids, uint32 count)
{
	for (uint32 i = 0; i < count; i++)
		gbm_visibility_leave_blocks(
			counter->visibility, (GbmWindow){GBM_TID_BLOCK(tids[i]), GBM_TID_BLOCK(tids[i]) + 1});
}

/* Leaves a segment's matches to the heap, and with them whatever else is on their pages. */
static void
leave_to_heap(GbmCounter *counter, int index, int number, GbmStraySearch *search)
{
	const GbmSegment *segment = &counter->reader->views[index]->segments[number];
	GbmSelection selection = {.filter = counter->scan_filter, .window = counter->range};

	if (index == 0)
		gbm_stray_search_forget(search, number);
	if (index != 0 || segment->nrows > SMALL_SEGMENT_ROWS)
	{
		gbm_visibility_leave_blocks(counter->visibility, gbm_segment_blocks(segment));
		return;
	}

	GbmRequestParts *parts = gbm_parts_begin(GBM_OUTPUT_ROWS);
	GbmBatch *batch = gbm_batch_begin(parts, counter->reader, &selection);
	GbmResult result = {.tids = palloc(segment->nrows * sizeof(GbmTid))};

	parts->header.capacity = segment->nrows;
	gbm_batch_add(batch, number, GBM_NONE);
	gbm_batch_finish(batch);
	if (gbm_parts_evaluate(parts, &result))
		add_blocks_of(counter, result.tids, result.nrows);
	gbm_parts_end(parts);
}

/* Whether the segment has rows to consider; and if so, whether every filter decides them all. */
static bool
segment_matters(GbmCounter *counter, int index, int number, bool *is_exact)
{
	GbmReader *reader = counter->reader;
	GbmWindow blocks = gbm_window_overlap(
		gbm_segment_blocks(&reader->views[index]->segments[number]), counter->range);

	*is_exact = true;
	if (gbm_block_set_has_all(&counter->visibility->heap_blocks, blocks) ||
	    (!gbm_program_can_match(reader, counter->filter, index, number, is_exact) && index == 0))
		return false;
	for (int i = 0; i < counter->ninputs; i++)
	{
		if (counter->conditions[i] != NULL)
			gbm_program_can_match(reader, counter->conditions[i], index, number, is_exact);
	}
	return true;
}

/* Notes the strays of a join, WHERE and the FILTERs.  False if all the segment's rows are such. */
static bool
note_strays_of_filters(GbmCounter *counter, int index, int number, GbmStraySearch *search)
{
	if (index == 0 && !gbm_stray_search_add(search, number, NULL, counter->join_strays))
		return false;
	for (int i = -1; i < counter->ninputs; i++)
	{
		const GbmFilter *filter = i < 0 ? counter->filter : counter->conditions[i];
		List *strays =
			filter != NULL ? gbm_program_strays(counter->reader, filter, index, number) : NIL;

		if (strays != NIL && (index != 0 || !gbm_stray_search_add(search, number, NULL, strays)))
			return false;
	}
	return true;
}

/* Returns the most measures that a pass needs, or -1 if all of the segment's rows are strays. */
static int
plan_measures(GbmCounter *counter, GbmCountedSegment *segment, GbmMeasureBase base,
              GbmStraySearch *search)
{
	const GbmAggregation *aggregation = counter->groups->aggregation;
	int most = 0;

	segment->readings = palloc(aggregation->naccumulators * sizeof(GbmReading));
	segment->measures = palloc0(aggregation->naccumulators * sizeof(List *));
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		const GbmAccumulator *accumulator = &aggregation->accumulators[i];
		int filter = accumulator->filter;

		if (!gbm_asks(accumulator, GBM_ASKS_MEASURE))
			continue;

		List *strays = gbm_measure_plan(accumulator, &counter->measures[i], counter->reader,
		                                segment->number, &segment->readings[i]);

		if (!gbm_stray_search_add(search, segment->number,
		                          filter != GBM_NO_INPUT ? counter->conditions[filter] : NULL,
		                          strays))
			return -1;
		segment->measures[accumulator->leader] = gbm_measure_list_add(
			segment->measures[accumulator->leader], &segment->readings[i], base);
		most = Max(most, list_length(segment->measures[accumulator->leader]));
	}
	return most;
}

static Size
segment_bytes(const GbmCounter *counter)
{
	return sizeof(GbmCountedSegment) + counter->ninputs * sizeof(GbmSegmentAxis);
}

static bool
hides_repeats(GbmCounter *counter, int number)
{
	int input = gbm_array_input(counter->groups->aggregation);
	const GbmAxisPart *part = input != GBM_NO_INPUT ? counter->axes[input].parts[0] : NULL;

	return part != NULL && part->minds_repeats &&
	       !gbm_is_free_of_repeats(counter->reader, number, part->ref.column);
}

/* A facet lists a segment once for every few elements. */
static List *
append_segment(GbmCounter *counter, List *segments, GbmCountedSegment *segment)
{
	int input = gbm_array_input(counter->groups->aggregation);

	segments = lappend(segments, segment);
	if (input == GBM_NO_INPUT)
		return segments;
	for (GbmSegmentPart part = *segment->axes[input].parts;
	     gbm_axis_part_next_elements(&part, counter->reader);)
	{
		GbmCountedSegment *next =
			memcpy(palloc(segment_bytes(counter)), segment, segment_bytes(counter));

		next->axes[input].parts = memcpy(palloc(sizeof(part)), &part, sizeof(part));
		next->axes[input].nbuckets = part.nbuckets;
		segments = lappend(segments, next);
	}
	return segments;
}

/* A tally has no cells.  NULL if the segment has too many buckets to label, or only strays. */
static GbmCountedSegment *
prepare_for_tally(GbmCounter *counter, int number, GbmStraySearch *search)
{
	GbmCountedSegment *segment = palloc0(segment_bytes(counter));

	segment->number = number;
	for (int i = 0; i < counter->ninputs; i++)
	{
		GbmAxisSource *source = &counter->axes[i];

		segment->axes[i].source = source;
		if (source->is_grouped && !source->is_plain &&
		    !gbm_axis_prepare(source, counter->reader, number, counter->filter, counter->max_cells,
		                      &segment->axes[i]))
			return NULL;
	}
	return plan_measures(counter, segment, GBM_COMMON_BASE, search) >= 0 ? segment : NULL;
}

/*
 * NULL if the segment has too many buckets, too many combinations of them, only strays, or repeated
 * elements that matter.  Else lowers *max_cells to what its measures allow.
 */
static GbmCountedSegment *
prepare_segment(GbmCounter *counter, int number, GbmStraySearch *search, uint32 *max_cells)
{
	if (counter->groups->tallies != NULL)
		return prepare_for_tally(counter, number, search);

	GbmCountedSegment *segment = palloc0(segment_bytes(counter));
	bool may_share = counter->reader->views[0]->nsegments > 1;
	double ncells = 0;

	segment->number = number;
	for (int i = 0; i < counter->ninputs; i++)
	{
		if (!counter->axes[i].is_grouped)
			continue;
		if (!gbm_axis_prepare(&counter->axes[i], counter->reader, number, counter->filter,
		                      counter->max_cells, &segment->axes[i]))
			return NULL;
		may_share &= gbm_axes_agree(counter->reader, &segment->axes[i], &segment->axes[i]);
	}
	for (int i = 0; i < counter->groups->ngroupings; i++)
		ncells = Max(ncells, gbm_grouping_cells(&counter->groups->groupings[i], segment));

	bool aligns = may_share && ncells >= (counter->reader->scope->njoined > 0 ? 2 : MANY_CELLS);
	int nmeasures =
		plan_measures(counter, segment, aligns ? GBM_ALIGNED_BASE : GBM_OWN_BASE, search);

	Assert(nmeasures <= (int) GBM_MAX_MEASURES);
	if (nmeasures < 0 || ncells > gbm_max_cells(nmeasures) || hides_repeats(counter, number))
		return NULL;
	*max_cells = Min(*max_cells, gbm_max_cells(nmeasures));
	return segment;
}

static List *
choose_segments(GbmCounter *counter, uint32 *max_cells)
{
	GbmReader *reader = counter->reader;
	GbmStraySearch search = {reader,
	                         {.filter = counter->scan_filter, .window = counter->range},
	                         counter->visibility,
	                         NIL};
	List *segments = NIL;

	for (int i = 0; i < counter->ninputs; i++)
		gbm_axis_forget_segments(&counter->axes[i]);
	for (int index = 0; index < reader->scope->nindexes; index++)
	{
		for (int number = 0; number < reader->views[index]->nsegments; number++)
		{
			GbmCountedSegment *segment;
			bool is_exact;

			if (!segment_matters(counter, index, number, &is_exact))
				continue;
			is_exact = is_exact && note_strays_of_filters(counter, index, number, &search);
			if (index != 0 && is_exact)
				continue;
			if (is_exact &&
			    (segment = prepare_segment(counter, number, &search, max_cells)) != NULL)
				segments = append_segment(counter, segments, segment);
			else
				leave_to_heap(counter, index, number, &search);
		}
	}
	gbm_stray_search_run(&search);
	return segments;
}

const GbmVisibility *
gbm_counter_absorb(GbmCounter *counter, GbmWindow range, GbmCellRequest *request)
{
	GbmCountedTable *table = palloc(sizeof(GbmCountedTable));

	counter->range = range;
	gbm_reader_fix_visibility(counter->reader, counter->visibility, range);
	*table = (GbmCountedTable){.reader = counter->reader,
	                           .selection = {.filter = counter->filter,
	                                         .window = range,
	                                         .visibility = counter->visibility},
	                           .conditions = counter->conditions,
	                           .max_cells = GBM_MAX_CELLS};
	table->segments = choose_segments(counter, &table->max_cells);
	gbm_pending_counter_absorb(counter->pending, counter->visibility);
	if (counter->groups->tallies != NULL)
		gbm_tallies_add(counter->groups->tallies, table);
	else
		gbm_cell_request_add(request, table);
	return counter->visibility;
}
