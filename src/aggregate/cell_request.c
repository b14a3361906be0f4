/*
 * cell_request.c
 *	  Writes the request that counts an aggregation's groups, and has the engine evaluate it.
 *
 * A table's tasks go in segment by segment.  With several passes, a first task evaluates the WHERE
 * clause and keeps its matches, and each pass has a task that starts from those.
 */
#include "postgres.h"

#include "aggregate/cell_request.h"
#include "aggregate/element_tasks.h"

/* Bounds what one segment adds to a request, which is tested for room only between segments. */
#define MAX_GROUP_PASSES 128

/* What a pass has in the current request. */
typedef struct PassState
{
	const GbmPass *pass;
	GbmBatch *batch; /* the same for neighbouring passes with one FILTER */
	GbmCellRun *run; /* the latest, or NULL */
} PassState;

/* Passes that go over a table together, because their cells for any one segment fit a request. */
typedef struct PassGroup
{
	GbmCellRequest *request;
	const GbmCountedTable *table;
	uint32 max_cells;
	GbmBatch *where; /* NULL for a single task, whose own program has the WHERE clause */
	int npasses;
	PassState passes[MAX_GROUP_PASSES];
} PassGroup;

static double
most_cells(const GbmPass *pass, const GbmCountedTable *table)
{
	double ncells = 0;
	ListCell *cell;

	foreach (cell, table->segments)
		ncells = Max(ncells, gbm_grouping_cells(pass->grouping, lfirst(cell)));
	return ncells;
}

/* Takes as many passes as fit, from the given one on.  One always does. */
static void
choose_passes(PassGroup *group, int first)
{
	List *passes = group->request->passes;
	bool is_facet = gbm_is_facet(group->request->groups->aggregation);
	int most = MAX_GROUP_PASSES / (is_facet ? GBM_ELEMENTS_AT_ONCE : 1);
	double ncells = 0;

	group->npasses = 0;
	for (int i = first; i < list_length(passes) && group->npasses < most; i++)
	{
		ncells += most_cells(list_nth(passes, i), group->table);
		if (i > first && ncells > group->max_cells)
			break;
		group->passes[group->npasses++].pass = list_nth(passes, i);
	}
}

static const GbmFilter *
filter_of(const PassGroup *group, const GbmPass *pass)
{
	const GbmFilter *where = group->table->selection.filter;

	if (pass->filter == GBM_NO_INPUT)
		return group->where != NULL ? gbm_filter_constant(GBM_YES) : where;

	GbmFilter *condition = group->table->conditions[pass->filter];

	return group->where != NULL
	           ? condition
	           : gbm_filter_join(GBM_FILTER_AND, list_make2((void *) where, condition));
}

/* Begins a request if there is none, and makes its memory context the current one. */
static void
begin_batches(PassGroup *group)
{
	GbmCellRequest *request = group->request;
	GbmReader *reader = group->table->reader;
	GbmSelection selection = group->table->selection;

	if (request->parts == NULL)
		request->parts = gbm_parts_begin(GBM_OUTPUT_CELLS);
	MemoryContextSwitchTo(request->parts->context);
	group->where = group->npasses > 1 || group->passes[0].pass->is_facet
	                   ? gbm_batch_begin(request->parts, reader, &selection)
	                   : NULL;
	for (int i = 0; i < group->npasses; i++)
	{
		PassState *state = &group->passes[i];

		state->run = NULL;
		if (i > 0 && state->pass->filter == state[-1].pass->filter)
			state->batch = state[-1].batch;
		else
		{
			selection.filter = filter_of(group, state->pass);
			state->batch = gbm_batch_begin(request->parts, reader, &selection);
		}
	}
}

static bool
shares_batch(const PassGroup *group, int pass)
{
	return pass > 0 && group->passes[pass].batch == group->passes[pass - 1].batch;
}

static void
finish_batches(PassGroup *group)
{
	if (group->where != NULL)
		gbm_batch_finish(group->where);
	for (int i = 0; i < group->npasses; i++)
	{
		if (!shares_batch(group, i))
			gbm_batch_finish(group->passes[i].batch);
	}
}

/* Segments that code their values alike share cells, which leaves fewer to send and to merge. */
static bool
needs_new_run(const PassState *state, const GbmCountedSegment *segment)
{
	return state->run == NULL || !gbm_run_suits(state->run, segment);
}

static bool
has_room(const PassGroup *group, const GbmCountedSegment *segment)
{
	const GbmRequestParts *parts = group->request->parts;
	double ncells = parts->header.capacity;

	for (int i = 0; i < group->npasses; i++)
	{
		if (needs_new_run(&group->passes[i], segment))
			ncells += gbm_grouping_cells(group->passes[i].pass->grouping, segment);
	}
	return ncells <= group->max_cells && parts->header.nsummaries <= GBM_MAX_SUMMARIES / 2 &&
	       !gbm_parts_are_full(parts);
}

static GbmCellRun *
add_run(PassGroup *group, const GbmPass *pass, const GbmCountedSegment *segment)
{
	GbmRequestHeader *header = &group->request->parts->header;
	GbmCellRun *run = palloc(sizeof(GbmCellRun));

	*run = (GbmCellRun){.pass = pass,
	                    .table = group->table,
	                    .segment = segment,
	                    .first_cell = header->capacity,
	                    .ncells = (uint32) gbm_grouping_cells(pass->grouping, segment),
	                    .first_summary = header->nsummaries,
	                    .nmeasures = list_length(gbm_pass_measures(pass, segment))};
	header->capacity += run->ncells;
	header->nsummaries += run->ncells * run->nmeasures;
	group->request->runs = lappend(group->request->runs, run);
	return run;
}

/* False if no pass can match a row of the segment. */
static bool
add_passes(PassGroup *group, const GbmCountedSegment *segment, uint32 source)
{
	GbmRequestParts *parts = group->request->parts;
	GbmTask *task = NULL;
	bool has_added = false;

	for (int i = 0; i < group->npasses; i++)
	{
		PassState *state = &group->passes[i];

		if (!shares_batch(group, i) || state->pass->is_facet)
			task = gbm_batch_add(state->batch, segment->number, source);
		else if (task != NULL)
			task = gbm_parts_repeat_task(parts);
		if (task == NULL)
			continue;
		if (needs_new_run(state, segment))
			state->run = add_run(group, state->pass, segment);
		gbm_run_attach(state->run, segment, parts, task);
		has_added = true;
	}
	return has_added;
}

static void
add_segment(PassGroup *group, const GbmCountedSegment *segment)
{
	GbmRequestParts *parts = group->request->parts;

	if (group->where == NULL)
	{
		add_passes(group, segment, GBM_NONE);
		return;
	}

	GbmRequestParts before = *parts;
	uint32 source = GBM_PART_COUNT(parts->tasks, GbmTask);
	GbmTask *task = gbm_batch_add(group->where, segment->number, GBM_NONE);

	if (task == NULL)
		return;
	task->sink = GBM_SINK_KEPT;

	/* There is nothing to keep if the WHERE clause holds for the whole segment. */
	if (GBM_PART_ITEM(parts->nodes, GbmNode, task->program)->op == GBM_OP_TRUE)
	{
		gbm_parts_roll_back(parts, &before);
		source = GBM_NONE;
	}
	if (!add_passes(group, segment, source))
		gbm_parts_roll_back(parts, &before);
}

static void
add_group(PassGroup *group)
{
	GbmCellRequest *request = group->request;
	MemoryContext caller = CurrentMemoryContext;
	ListCell *cell;

	begin_batches(group);
	foreach (cell, group->table->segments)
	{
		if (!has_room(group, lfirst(cell)))
		{
			finish_batches(group);
			gbm_cell_request_finish(request);
			if (request->has_failed || group->table->reader->expired != NULL)
				return;
			begin_batches(group);
		}
		add_segment(group, lfirst(cell));
	}
	finish_batches(group);
	MemoryContextSwitchTo(caller);
}

void
gbm_cell_request_add(GbmCellRequest *request, const GbmCountedTable *table)
{
	PassGroup group;

	group.request = request;
	group.table = table;
	group.max_cells = table->max_cells;
	for (int first = 0; first < list_length(request->passes) && table->segments != NIL &&
	                    !request->has_failed && table->reader->expired == NULL;
	     first += group.npasses)
	{
		choose_passes(&group, first);
		add_group(&group);
	}
}

void
gbm_cell_request_finish(GbmCellRequest *request)
{
	GbmRequestParts *parts = request->parts;
	ListCell *cell;

	if (parts == NULL)
		return;
	MemoryContextSwitchTo(parts->context);

	GbmResult result = {.counts = palloc(parts->header.capacity * sizeof(uint64)),
	                    .summaries = palloc_extended(parts->header.nsummaries * sizeof(GbmSummary),
	                                                 MCXT_ALLOC_HUGE)};

	if (request->runs != NIL && !gbm_parts_evaluate(parts, &result))
		request->has_failed = true;
	else
	{
		foreach (cell, request->runs)
			gbm_run_collect(lfirst(cell), &result, request->groups);
	}
	gbm_parts_end(parts);
	request->parts = NULL;
	request->runs = NIL;
}
