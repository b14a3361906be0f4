/*
 * input.c
 *	  Has the engine aggregate the heap blocks that each scan claims: several partitions in one
 *	  request where it can, and else one at a time.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "aggregate/counter.h"
#include "aggregate/input.h"
#include "aggregate/input_partitions.h"
#include "aggregate/input_shapes.h"
#include "aggregate/kept_groups.h"
#include "join/node.h"
#include "scan/node.h"
#include "scan/partitions.h"

typedef struct InputScan
{
	GbmScanConsumer consumer; /* first, so that its callback can find the rest */
	GbmAggregateInput *input;
	ScanState *state;
	List *ancestors; /* the nodes between it and the aggregate */

	/* Of the current run.  The counter lives in the cursor's memory. */
	GbmCursor *cursor;   /* NULL until the scan has claimed a range */
	GbmCounter *counter; /* NULL if every row must come from the heap */
	GbmWindow range;
	const GbmVisibility *visibility; /* once the range has been counted */
} InputScan;

struct GbmAggregateInput
{
	PlanState *plan;
	PlanState *join;     /* that plan, if it is a join; else NULL */
	GbmKeptGroups *kept; /* if that join keeps a dimension's rows; else NULL */
	GbmGroups *groups;
	List *passes;
	MemoryContext context;
	List *scans;

	GbmAppend *append; /* if the plan is one whose children have shapes; else NULL */
	GbmPartitionCounter partitions;
	const GbmVisibility *counted; /* while a scan runs whose partition has been counted already */

	MemoryContext row_context;

	List *waiting;      /* scans whose ranges have yet to be counted */
	Size waiting_bytes; /* what they hold meanwhile */
};

static void
attempt_alone(void *argument)
{
	InputScan *scan = argument;
	GbmCellRequest request = {.groups = scan->input->groups, .passes = scan->input->passes};

	gbm_groups_begin_tentative(request.groups);
	scan->visibility = gbm_counter_absorb(scan->counter, scan->range, &request);
	gbm_cell_request_finish(&request);
	gbm_groups_end_tentative(request.groups, scan->cursor->reader->expired == NULL);
}

static void
count_alone(InputScan *scan)
{
	gbm_reader_run(scan->cursor->reader, attempt_alone, scan);
}

/*
 * Counts the first few waiting scans, as many as the attempt has memory for, and says how many.
 * False, with nothing added to the groups, if that failed for any of them.
 */
static bool
attempt_together(GbmAggregateInput *input, int *nscans)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap tables", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	GbmCellRequest request = {.groups = input->groups, .passes = input->passes};
	Size codes_bytes = 0;
	GbmReader *reader;

	gbm_groups_begin_tentative(input->groups);
	*nscans = 0;
	do
	{
		InputScan *scan = list_nth(input->waiting, (*nscans)++);

		reader = scan->cursor->reader;
		gbm_reader_begin_attempt(reader);
		scan->visibility = gbm_counter_absorb(scan->counter, scan->range, &request);
		codes_bytes += MemoryContextMemAllocated(reader->codes_context, true);
	} while (*nscans < list_length(input->waiting) && !request.has_failed &&
	         reader->expired == NULL &&
	         codes_bytes + MemoryContextMemAllocated(scratch, true) < (Size) work_mem * 1024);
	gbm_cell_request_finish(&request);

	bool succeeded = !request.has_failed;

	for (int i = 0; i < *nscans; i++)
		succeeded &=
			gbm_reader_end_attempt(((InputScan *) list_nth(input->waiting, i))->cursor->reader);
	gbm_groups_end_tentative(input->groups, succeeded);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return succeeded;
}

static bool
is_in_vain(const GbmAggregateInput *input)
{
	return input->groups->tallies != NULL && input->groups->tallies->failure != NULL;
}

/* Adds a node's rows to the groups, and returns their number. */
static uint64
add_rows(GbmAggregateInput *input, PlanState *state)
{
	for (uint64 nrows = 0;; nrows++)
	{
		TupleTableSlot *row = is_in_vain(input) ? NULL : ExecProcNode(state);

		if (TupIsNull(row))
			return nrows;

		MemoryContext caller = MemoryContextSwitchTo(input->row_context);

		gbm_groups_add_row(input->groups, row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(input->row_context);
	}
}

/* The rows bypass the nodes above the scan, but EXPLAIN ANALYZE should still add up. */
static void
resume(InputScan *scan)
{
	ListCell *cell;

	gbm_cursor_seek(scan->cursor, scan->range, scan->visibility);

	if (scan->input->join != NULL)
	{
		gbm_join_continue(scan->input->join, &scan->state->ps);
		add_rows(scan->input, scan->input->join);
		return;
	}

	uint64 nrows = add_rows(scan->input, &scan->state->ps);

	foreach (cell, scan->ancestors)
	{
		const PlanState *ancestor = lfirst(cell);

		if (ancestor->instrument != NULL)
			InstrUpdateTupleCount(ancestor->instrument, (double) nrows);
	}
}

/* After a failure each scan goes alone, so that one busy index cannot hold up the others. */
static void
finish_waiting(GbmAggregateInput *input)
{
	while (input->waiting != NIL)
	{
		int nscans;
		bool succeeded = attempt_together(input, &nscans);

		for (int i = 0; i < nscans; i++)
		{
			InputScan *scan = linitial(input->waiting);

			input->waiting = list_delete_first(input->waiting);
			if (!succeeded)
				count_alone(scan);
			resume(scan);
		}
	}
	input->waiting_bytes = 0;
}

/*
 * The scan is in the middle of a call, so it cannot be among those that are finished here.  So is a
 * join above it, which can then finish none: the scan does not wait, and the result is false.
 */
static bool
add_waiting(GbmAggregateInput *input, InputScan *scan)
{
	Size nbytes = MemoryContextMemAllocated(scan->cursor->context, true);
	bool is_full = input->waiting_bytes + nbytes > (Size) work_mem * 1024;

	if (is_full && input->join != NULL)
		return false;

	MemoryContext caller = MemoryContextSwitchTo(input->context);

	if (is_full)
		finish_waiting(input);
	input->waiting = lappend(input->waiting, scan);
	input->waiting_bytes += nbytes;
	MemoryContextSwitchTo(caller);
	return true;
}

static GbmCounter *
create_counter(const InputScan *scan, GbmCursor *cursor)
{
	PlanState *join = scan->input->join;
	PlanState *state = &scan->state->ps;
	GbmJoinedScan exprs = {.outputs = state->plan->targetlist};

	if (join != NULL && !gbm_join_describe(join, state, &exprs))
		return NULL;
	return gbm_counter_create(scan->input->groups, cursor, scan->state->ss_currentRelation,
	                          exprs.outputs, join != NULL ? &exprs : NULL, state->ps_ExprContext);
}

/*
 * The scan may replace its views while it fetches rows, so a tally has a reader of its own.  It
 * shares the scan's filter.
 */
static void
add_to_tallies(InputScan *scan, GbmCursor *cursor, GbmWindow range)
{
	GbmTallies *tallies = scan->input->groups->tallies;
	MemoryContext caller = MemoryContextSwitchTo(tallies->context);
	GbmReader *reader = gbm_reader_create_brief(cursor->reader->scope, cursor->reader->snapshot,
	                                            cursor->reader->counts);
	GbmCounter *counter =
		create_counter(scan, gbm_cursor_create(reader, cursor->selection.filter, 1, 1, false));
	const GbmVisibility *visibility = NULL;

	if (counter != NULL && tallies->failure == NULL)
	{
		cursor->is_held = true;
		gbm_tallies_hold_memory(tallies, cursor->context);
		gbm_reader_begin_attempt(reader);
		visibility = gbm_counter_absorb(counter, range, NULL);
	}
	MemoryContextSwitchTo(caller);
	if (tallies->failure == NULL)
		gbm_cursor_seek(cursor, range, visibility);
	else
		gbm_cursor_seek(cursor, (GbmWindow){0, 0}, NULL);
}

static bool
take_range(GbmScanConsumer *consumer, GbmCursor *cursor, GbmWindow range)
{
	InputScan *scan = (InputScan *) consumer;
	GbmAggregateInput *input = scan->input;

	if (input->counted != NULL)
	{
		gbm_cursor_seek(cursor, range, input->counted);
		return true;
	}
	if (input->groups->tallies != NULL)
	{
		add_to_tallies(scan, cursor, range);
		return true;
	}
	if (scan->cursor == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(cursor->context);

		scan->cursor = cursor;
		scan->counter = create_counter(scan, cursor);
		MemoryContextSwitchTo(caller);
	}
	scan->range = range;
	if (scan->counter == NULL)
	{
		gbm_cursor_seek(cursor, range, NULL);
		return true;
	}
	if ((input->append != NULL || list_length(input->scans) > 1) &&
	    input->groups->aggregation->stage == GBM_STAGE_WHOLE && add_waiting(input, scan))
		return false;
	count_alone(scan);
	gbm_cursor_seek(cursor, range, scan->visibility);
	return true;
}

/* Looks through the nodes that pass rows on unchanged.  A subplan's scans are not ours. */
static void
find_scans(GbmAggregateInput *input, PlanState *state, List *ancestors)
{
	if (IsA(state, AppendState))
	{
		AppendState *append = (AppendState *) state;

		ancestors = lappend(list_copy(ancestors), state);
		for (int i = 0; i < append->as_nplans; i++)
			find_scans(input, append->appendplans[i], ancestors);
	}
	else if (IsA(state, ResultState) && outerPlanState(state) != NULL)
		find_scans(input, outerPlanState(state), lappend(list_copy(ancestors), state));
	else if (gbm_is_served_scan(state->plan) && gbm_scan_takes_consumer(state))
	{
		InputScan *scan = palloc(sizeof(InputScan));

		*scan = (InputScan){.consumer = {.take_range = take_range},
		                    .input = input,
		                    .state = (ScanState *) state,
		                    .ancestors = ancestors};
		gbm_scan_set_consumer(state, &scan->consumer);
		input->scans = lappend(input->scans, scan);
	}
}

static PlanState *
started(GbmAggregateInput *input, GbmAppendChild *child)
{
	if (child->state == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(input->context);

		gbm_append_start_child(input->append, child);
		find_scans(input, child->state, list_make1(input->plan));
		MemoryContextSwitchTo(caller);
	}
	return child->state;
}

static void
run_child(void *argument, GbmAppendChild *child, const GbmVisibility *counted)
{
	GbmAggregateInput *input = argument;

	input->counted = counted;

	uint64 nrows = add_rows(input, started(input, child));

	input->counted = NULL;
	if (input->plan->instrument != NULL)
		InstrUpdateTupleCount(input->plan->instrument, (double) nrows);
}

/* Starting a scan checks the privileges for all of its shape.  EXPLAIN needs every one started. */
static void
begin_append(GbmAggregateInput *input, Append *plan, List *shapes, EState *estate, int eflags)
{
	bool is_explained = (eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0 || estate->es_instrument != 0;
	List *leaders = NIL;

	input->append = gbm_append_begin(plan, shapes, estate, eflags);
	input->plan = &input->append->state->ps;
	for (int i = 0; i < input->append->nchildren; i++)
	{
		GbmAppendChild *child = &input->append->children[i];

		while (list_length(leaders) <= child->shape)
			leaders = lappend(leaders, NULL);
		if (is_explained || child->shape == GBM_NO_SHAPE)
			started(input, child);
		if (child->shape != GBM_NO_SHAPE && list_nth(leaders, child->shape) == NULL)
			lfirst(list_nth_cell(leaders, child->shape)) = started(input, child);
	}
	input->partitions =
		(GbmPartitionCounter){input->groups, input->passes, estate, leaders, run_child, input};
}

GbmAggregateInput *
gbm_aggregate_input_begin(Plan *plan, List *shapes, EState *estate, int eflags, GbmGroups *groups,
                          PlanState **state)
{
	GbmAggregateInput *input = palloc(sizeof(GbmAggregateInput));

	*input = (GbmAggregateInput){
		.groups = groups, .passes = gbm_list_passes(groups), .context = CurrentMemoryContext};
	input->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap row", ALLOCSET_DEFAULT_SIZES);
	if (shapes != NIL)
		begin_append(input, castNode(Append, plan), shapes, estate, eflags);
	else
	{
		input->plan = ExecInitNode(plan, estate, eflags);
		input->join = gbm_join_facts(input->plan) != NULL ? input->plan : NULL;
		input->kept = input->join != NULL ? gbm_kept_groups_create(groups, input->join) : NULL;
		find_scans(input, input->join != NULL ? gbm_join_facts(input->join) : input->plan, NIL);
	}
	*state = input->plan;
	return input;
}

static void
read_append(GbmAggregateInput *input)
{
	List *children = gbm_append_begin_run(input->append);
	Instrumentation *instrument = input->plan->instrument;
	List *shaped = NIL;
	ListCell *cell;

	if (instrument != NULL)
		InstrStartNode(instrument);
	foreach (cell, children)
	{
		GbmAppendChild *child = lfirst(cell);

		if (child->shape != GBM_NO_SHAPE && gbm_can_skip_heap())
			shaped = lappend(shaped, child);
		else
			run_child(input, child, NULL);
	}
	gbm_count_partitions(&input->partitions, shaped);
	if (instrument != NULL)
		InstrStopNode(instrument, 0);
	list_free(shaped);
	list_free(children);
}

void
gbm_aggregate_input_read(GbmAggregateInput *input)
{
	ListCell *cell;

	foreach (cell, input->scans)
		((InputScan *) lfirst(cell))->cursor = NULL;
	if (input->append != NULL)
		read_append(input);
	else
		add_rows(input, input->plan);
	finish_waiting(input);
	if (input->kept != NULL)
		gbm_kept_groups_add(input->kept);
}

GbmTallyOutcome
gbm_aggregate_input_tally(GbmAggregateInput *input, const GbmBoundShortlist *shortlist,
                          GbmTallyCounts *counts)
{
	gbm_tallies_begin(input->groups, input->passes, shortlist);
	gbm_aggregate_input_read(input);
	return gbm_tallies_end(input->groups->tallies, counts);
}

void
gbm_aggregate_input_end(GbmAggregateInput *input)
{
	if (input->append != NULL)
		gbm_append_end(input->append);
	else
		ExecEndNode(input->plan);
}
