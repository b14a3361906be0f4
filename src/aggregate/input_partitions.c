/*
 * input_partitions.c
 *	  Adds partitions to one request for as long as work_mem lasts.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "aggregate/counter.h"
#include "aggregate/input_partitions.h"
#include "aggregate/tallies.h"
#include "engine/prefetch.h"
#include "scan/node.h"

#define PREFETCHED_BYTES 64

/* What an attempt has bound for a shape. */
typedef struct Shape
{
	PlanState *leader;
	GbmCursor *cursor;
	GbmCounter *counter; /* made for the first partition with rows */
} Shape;

typedef struct Partition
{
	GbmAppendChild *child;
	GbmScope scope;
	GbmReader *reader;               /* NULL if no row can pass the filter */
	const GbmVisibility *visibility; /* once it has been counted */
	bool is_uncounted;
} Partition;

typedef struct Attempt
{
	const GbmPartitionCounter *counter;
	GbmCellRequest request;
	Shape *shapes;
	List *partitions;
	GbmReadCounts unread_counts; /* of the scans that are not started, which EXPLAIN never sees */
} Attempt;

static GbmCursor *
cursor_over(GbmReader *reader, const GbmFilter *filter)
{
	return gbm_cursor_create(reader, filter, 1, 1, false);
}

static Shape *
bound_shape(Attempt *attempt, int number)
{
	Shape *shape = &attempt->shapes[number];
	const GbmFilter *filter;

	if (shape->leader == NULL)
	{
		shape->leader = list_nth(attempt->counter->leaders, number);

		GbmReader *reader = gbm_scan_open_reader(shape->leader, &filter);

		shape->cursor = cursor_over(reader, filter);
	}
	return shape;
}

/* The partition's scope is the leader's, with its own indexes.  So is the table's number in it. */
static void
create_reader(Attempt *attempt, Partition *partition, const GbmReader *of_leader)
{
	PlanState *state = partition->child->state;
	GbmScope *scope = &partition->scope;

	*scope = *of_leader->scope;
	for (int i = 0; i < scope->nindexes; i++)
	{
		scope->indexes[i] = memcpy(palloc(sizeof(GbmIndex)), scope->indexes[i], sizeof(GbmIndex));
		scope->indexes[i]->relation = list_nth(partition->child->indexes, i);
	}
	partition->reader = gbm_reader_create_brief(scope, of_leader->snapshot,
	                                            state != NULL ? gbm_scan_read_counts(state)
	                                                          : &attempt->unread_counts);
}

/*
 * Asking for a heap's size takes a system call, and among a thousand partitions the opening of its
 * file too.  Unless rows are pending, the driver's segments tell how far its rows reach.
 */
static GbmWindow
blocks_with_rows(const GbmReader *reader, Relation heap)
{
	const GbmView *driver = reader->views[0];
	GbmWindow blocks = {0, 0};

	for (int i = 0; i < reader->scope->nindexes; i++)
	{
		if (reader->views[i]->pending_bytes > 0)
			return (GbmWindow){0, RelationGetNumberOfBlocks(heap)};
	}
	for (int i = 0; i < driver->nsegments; i++)
		blocks.end = Max(blocks.end, gbm_segment_blocks(&driver->segments[i]).end);
	return blocks;
}

/*
 * Among many partitions, most of the time goes on waiting for memory.  These two ask for it early,
 * so that the waits overlap.
 */
static void
prefetch_columns(const GbmReader *reader)
{
	const GbmView *view = reader->views[0];
	Size nbytes = reader->scope->indexes[0]->ncolumns * sizeof(GbmSegmentColumn);

	for (Size at = 0; view->nsegments > 0 && at < nbytes; at += PREFETCHED_BYTES)
		gbm_prefetch((const char *) view->segments[0].columns + at);
}

/*
 * Each step of a chain of pointers is taken one partition after the one before.  No heap is NULL,
 * since gbm_append_begin() has opened that of every child with a shape.
 */
static void
prefetch_children(const EState *estate, List *children, int next)
{
	for (int ahead = 0; ahead < 3 && next + ahead < list_length(children); ahead++)
	{
		const GbmAppendChild *child = list_nth(children, next + ahead);
		const Scan *plan = (const Scan *) child->plan;

		if (ahead == 2)
		{
			gbm_prefetch(&plan->scanrelid);
			gbm_prefetch(child->indexes);
			continue;
		}

		Relation heap = estate->es_relations[plan->scanrelid - 1];
		Relation index = linitial(child->indexes);

		if (ahead == 1)
		{
			gbm_prefetch(index);
			gbm_prefetch(&heap->rd_rel);
			gbm_prefetch(&heap->rd_id);
			continue;
		}
		gbm_prefetch(&heap->rd_rel->relpersistence);
	}
}

static void
absorb(Attempt *attempt, Partition *partition, Shape *shape)
{
	const GbmFilter *filter = shape->cursor->selection.filter;
	List *inputs = shape->leader->plan->targetlist;
	ExprContext *econtext = shape->leader->ps_ExprContext;

	if (gbm_filter_is(filter, GBM_NO))
		return;

	Relation heap = ExecOpenScanRelation(attempt->counter->estate,
	                                     ((Scan *) partition->child->plan)->scanrelid, 0);

	create_reader(attempt, partition, shape->cursor->reader);
	gbm_reader_begin_attempt(partition->reader);
	prefetch_columns(partition->reader);

	GbmWindow blocks = blocks_with_rows(partition->reader, heap);

	if (gbm_window_is_empty(blocks))
		return;
	if (shape->counter == NULL)
		shape->counter = gbm_counter_create(attempt->counter->groups, shape->cursor, heap, inputs,
		                                    NULL, econtext);
	partition->is_uncounted = shape->counter == NULL;
	if (shape->counter != NULL)
		partition->visibility = gbm_counter_absorb(
			gbm_counter_copy(shape->counter, cursor_over(partition->reader, filter), heap, inputs,
		                     econtext),
			blocks, &attempt->request);
}

/* EXPLAIN ANALYZE shows the work as a run of the partition's scan.  False if a view has expired. */
static bool
add_partition(Attempt *attempt, GbmAppendChild *child)
{
	Partition *partition = palloc(sizeof(Partition));
	Instrumentation *instrument = child->state != NULL ? child->state->instrument : NULL;

	*partition = (Partition){.child = child};
	attempt->partitions = lappend(attempt->partitions, partition);
	if (child->state != NULL && child->state->chgParam != NULL)
		ExecReScan(child->state);
	if (instrument != NULL)
		InstrStartNode(instrument);
	absorb(attempt, partition, bound_shape(attempt, child->shape));
	if (instrument != NULL)
		InstrStopNode(instrument, 0);
	return partition->reader == NULL || partition->reader->expired == NULL;
}

/*
 * Counts the children from the given one on, as many as there is memory for.  False, with nothing
 * added to the groups, if that failed for any of them.
 */
static bool
count_together(Attempt *attempt, List *children, int first)
{
	GbmGroups *groups = attempt->counter->groups;
	ListCell *cell;

	gbm_groups_begin_tentative(groups);
	for_each_from (cell, children, first)
	{
		prefetch_children(attempt->counter->estate, children, foreach_current_index(cell) + 1);
		if (!add_partition(attempt, lfirst(cell)) || attempt->request.has_failed ||
		    MemoryContextMemAllocated(CurrentMemoryContext, true) > (Size) work_mem * 1024)
			break;
	}
	gbm_cell_request_finish(&attempt->request);

	bool succeeded = !attempt->request.has_failed;

	foreach (cell, attempt->partitions)
	{
		GbmReader *reader = ((Partition *) lfirst(cell))->reader;

		succeeded &= reader == NULL || gbm_reader_end_attempt(reader);
	}
	gbm_groups_end_tentative(groups, succeeded);
	return succeeded;
}

static bool
leaves_rows(const GbmVisibility *visibility)
{
	return visibility != NULL &&
	       (visibility->nheap_tids > 0 || !gbm_window_is_empty(visibility->heap_blocks.used));
}

/* A scan that runs counts itself in the statistics. */
static void
finish_partition(const GbmPartitionCounter *counter, const Partition *partition, bool succeeded,
                 MemoryContext caller)
{
	const GbmVisibility *visibility = succeeded ? partition->visibility : NULL;

	if (!succeeded || partition->is_uncounted || leaves_rows(visibility))
	{
		MemoryContext scratch = MemoryContextSwitchTo(caller);

		counter->run_scan(counter->argument, partition->child, visibility);
		MemoryContextSwitchTo(scratch);
		return;
	}
	for (int i = 0; i < partition->scope.nindexes; i++)
		pgstat_count_index_scan(partition->scope.indexes[i]->relation);
}

/* A tally is evaluated once all scans have run, so it keeps its partitions until then. */
static void
tally_partitions(const GbmPartitionCounter *counter, List *children)
{
	GbmTallies *tallies = counter->groups->tallies;
	MemoryContext caller = MemoryContextSwitchTo(tallies->context);
	Attempt *attempt = palloc0(sizeof(Attempt));

	attempt->counter = counter;
	attempt->shapes = palloc0(list_length(counter->leaders) * sizeof(Shape));
	for (int i = 0; i < list_length(children) && tallies->failure == NULL; i++)
	{
		add_partition(attempt, list_nth(children, i));
		finish_partition(counter, llast(attempt->partitions), true, caller);
	}
	MemoryContextSwitchTo(caller);
}

void
gbm_count_partitions(const GbmPartitionCounter *counter, List *children)
{
	if (counter->groups->tallies != NULL)
	{
		tally_partitions(counter, children);
		return;
	}

	/* Blocks that go on doubling would end far beyond work_mem. */
	Size max_block_bytes = Max(ALLOCSET_DEFAULT_INITSIZE, Min((Size) work_mem * 1024 / 8, 1 << 20));

	for (int first = 0; first < list_length(children);)
	{
		MemoryContext scratch =
			AllocSetContextCreate(CurrentMemoryContext, "gpubitmap partitions", 0,
		                          ALLOCSET_DEFAULT_INITSIZE, MAXALIGN(max_block_bytes));
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Attempt attempt = {.counter = counter,
		                   .request = {.groups = counter->groups, .passes = counter->passes},
		                   .shapes = palloc0(list_length(counter->leaders) * sizeof(Shape))};
		bool succeeded = count_together(&attempt, children, first);
		ListCell *cell;

		foreach (cell, attempt.partitions)
			finish_partition(counter, lfirst(cell), succeeded, caller);
		first += list_length(attempt.partitions);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(scratch);
	}
}
