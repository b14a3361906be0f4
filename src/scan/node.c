/*
 * node.c
 *	  The executor callbacks of GpuBitmapScan.
 *
 * A scan claims ranges of heap blocks: the whole table at once, or in a parallel plan a piece at a
 * time.  Each participant has views of its own, since any view serves for any range.
 */
#include "postgres.h"

#include "access/genam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "query/bind/bind.h"
#include "scan/explain.h"
#include "scan/heap_fetch.h"
#include "scan/index_only.h"
#include "scan/node.h"
#include "scan/privileges.h"
#include "scan/shared.h"

typedef struct ScanNode
{
	CustomScanState base;
	GbmScanPlan plan;
	GbmScope scope;
	GbmReader *reader; /* NULL until the first row is asked for */
	GbmPredicate *predicate;
	ExprState *recheck;
	GbmScanConsumer *consumer; /* or NULL */
	GbmScanNarrower narrow;    /* or NULL */
	void *narrow_argument;
	GbmIndexOnly *index_only; /* NULL if all rows come from the heap */
	GbmSharedScan *shared;    /* NULL without a parallel plan */
	GbmScanCounts counts;
	GbmHeapFetch fetch;

	/* What depends on parameters, and so is made again after each rescan */
	MemoryContext run_context;
	GbmCursor *cursor;  /* NULL before the first row and after the last */
	GbmRowCursor *rows; /* likewise, and unless this run decodes rows */
	uint32 next_row;
	bool need_recheck; /* the rows that are being fetched */
	bool has_ended;
	bool reads_bands;
	uint64 nband_rows;
	BlockNumber nblocks;
	GbmWindow unclaimed; /* without a parallel plan */
} ScanNode;

static const CustomExecMethods exec_methods;

void
gbm_scan_plan_store(const GbmScanPlan *plan, CustomScan *scan)
{
	scan->custom_exprs = list_concat_copy(plan->pushed, plan->implied);
	scan->custom_private =
		list_make5(plan->index_oids, makeInteger(list_length(plan->pushed)),
	               gbm_store_estimate(plan->rows_per_block), makeBoolean(plan->may_stop_early),
	               makeBoolean(plan->is_index_only));
}

static Node *
create_state(CustomScan *scan)
{
	ScanNode *node = (ScanNode *) palloc0(sizeof(ScanNode));
	int npushed = intVal(lsecond(scan->custom_private));

	NodeSetTag(node, T_CustomScanState);
	node->base.methods = &exec_methods;
	gbm_custom_scan_ask_heap_slot(&node->base);
	node->plan = (GbmScanPlan){.index_oids = linitial(scan->custom_private),
	                           .pushed = list_truncate(list_copy(scan->custom_exprs), npushed),
	                           .implied = list_copy_tail(scan->custom_exprs, npushed),
	                           .rows_per_block = gbm_load_estimate(lthird(scan->custom_private)),
	                           .may_stop_early = boolVal(lfourth(scan->custom_private)),
	                           .is_index_only = boolVal(llast(scan->custom_private))};
	return (Node *) node;
}

static void
begin_scan(CustomScanState *state, EState *estate, int eflags)
{
	ScanNode *node = (ScanNode *) state;
	CustomScan *scan = (CustomScan *) state->ss.ps.plan;
	LOCKMODE lockmode = exec_rt_fetch(scan->scan.scanrelid, estate)->rellockmode;
	ListCell *cell;

	gbm_custom_scan_ensure_heap_slot(state);
	gbm_check_execute_in((Node *) scan->custom_exprs);
	if ((eflags & EXEC_FLAG_EXPLAIN_ONLY) && !node->plan.is_index_only)
		return;

	node->scope.varno = (int) scan->scan.scanrelid;
	foreach (cell, node->plan.index_oids)
		node->scope.indexes[node->scope.nindexes++] =
			gbm_index_describe(index_open(lfirst_oid(cell), lockmode), node->scope.varno);
	if (node->plan.is_index_only)
		node->index_only = gbm_index_only_create(&state->ss, &node->scope, node->plan.pushed);
}

List *
gbm_scan_index_oids(const CustomScan *scan)
{
	return linitial(scan->custom_private);
}

GbmReadCounts *
gbm_scan_read_counts(PlanState *node)
{
	GbmReadCounts *counts = &((ScanNode *) node)->counts.read;

	counts->visibility.are_wanted = node->instrument != NULL;
	return counts;
}

bool
gbm_is_scan(const PlanState *node)
{
	return IsA(node, CustomScanState) && ((const CustomScanState *) node)->methods == &exec_methods;
}

bool
gbm_scan_takes_consumer(PlanState *node)
{
	return gbm_is_scan(node) && node->plan->qual == NIL;
}

void
gbm_scan_set_narrower(PlanState *node, GbmScanNarrower narrow, void *argument)
{
	((ScanNode *) node)->narrow = narrow;
	((ScanNode *) node)->narrow_argument = argument;
}

void *
gbm_scan_narrower_argument(PlanState *node)
{
	return ((ScanNode *) node)->narrow_argument;
}

void
gbm_scan_set_consumer(PlanState *node, GbmScanConsumer *consumer)
{
	((ScanNode *) node)->consumer = consumer;
	((ScanNode *) node)->index_only = NULL;
}

/*
 * As in PostgreSQL's own scans, the snapshot is read when the first row is wanted.  An extension
 * may replace the executor's snapshot after the plan has begun, so that it sees rows just written.
 */
static void
prepare_first_run(ScanNode *node)
{
	EState *estate = node->base.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	node->predicate = gbm_predicate_of_clauses(&node->scope, node->plan.pushed);
	node->run_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap scan", ALLOCSET_DEFAULT_SIZES);
	gbm_heap_fetch_init(&node->fetch, node->base.ss.ss_currentRelation,
	                    node->scope.indexes[0]->relation, estate->es_snapshot);
	node->counts.read.visibility.are_wanted = estate->es_instrument != 0;
	node->reader = gbm_reader_create(&node->scope, estate->es_snapshot, &node->counts.read);
	MemoryContextSwitchTo(caller);
}

GbmReader *
gbm_scan_open_reader(PlanState *state, const GbmFilter **filter)
{
	ScanNode *node = (ScanNode *) state;

	if (node->reader == NULL)
		prepare_first_run(node);
	*filter = gbm_bind(&node->scope, node->predicate, state->ps_ExprContext);
	return gbm_reader_create(&node->scope, node->reader->snapshot, &node->counts.read);
}

static GbmFilter *
bind_for_run(ScanNode *node)
{
	if (node->reader == NULL)
		prepare_first_run(node);
	for (int i = 0; i < node->scope.nindexes; i++)
	{
		PredicateLockRelation(node->scope.indexes[i]->relation, node->reader->snapshot);
		pgstat_count_index_scan(node->scope.indexes[i]->relation);
	}

	/* Blocks added from now on hold no row that the snapshot sees. */
	node->nblocks = RelationGetNumberOfBlocks(node->fetch.heap);
	return gbm_bind(&node->scope, node->predicate, node->base.ss.ps.ps_ExprContext);
}

static void
open_cursors(ScanNode *node, const GbmFilter *filter, double rows_per_block, bool start_small)
{
	node->unclaimed = (GbmWindow){0, node->nblocks};
	node->cursor =
		gbm_cursor_create(node->reader, filter, rows_per_block, node->nblocks, start_small);
	if (node->index_only != NULL && IsMVCCSnapshot(node->reader->snapshot) && gbm_can_skip_heap())
		node->rows = gbm_index_only_open(node->index_only, node->cursor, rows_per_block,
		                                 node->nblocks, start_small);
}

static void
start_run(ScanNode *node)
{
	if (node->reader == NULL)
		prepare_first_run(node);

	MemoryContext caller = MemoryContextSwitchTo(node->run_context);
	GbmFilter *filter = bind_for_run(node);

	if (node->narrow != NULL)
		filter = gbm_filter_join(
			GBM_FILTER_AND, list_make2(filter, node->narrow(node->narrow_argument, &node->scope)));
	open_cursors(node, filter, node->plan.rows_per_block, node->plan.may_stop_early);
	MemoryContextSwitchTo(caller);
}

/* Frees what a run holds, so that of a thousand partitions only those being read take memory. */
static void
end_run(ScanNode *node)
{
	if (node->cursor == NULL)
		return;
	gbm_heap_fetch_load(&node->fetch, NULL, 0);
	node->cursor = NULL;
	node->rows = NULL;
	MemoryContextReset(node->run_context);
	if (!node->reads_bands)
		gbm_reader_forget_codes(node->reader);
}

GbmReader *
gbm_scan_begin_bands(PlanState *state, const GbmFilter **filter)
{
	ScanNode *node = (ScanNode *) state;

	node->reads_bands = true;
	*filter = bind_for_run(node);
	return node->reader;
}

/* A row cursor without a column lists the visible matches, for the heap to supply. */
void
gbm_scan_seek_band(PlanState *state, const GbmBand *band)
{
	ScanNode *node = (ScanNode *) state;
	MemoryContext caller = MemoryContextSwitchTo(node->run_context);

	end_run(node);
	node->has_ended = false;
	node->nband_rows = 0;
	open_cursors(node, band->filter, band->max_rows / Max(1, node->nblocks), band->is_tied);
	if (band->skips_hidden && node->index_only == NULL)
		node->rows =
			gbm_row_cursor_create(node->cursor, node->fetch.heap,
		                          (GbmWantedColumns){.can_recheck = true}, node->cursor->pace);
	MemoryContextSwitchTo(caller);
}

uint64
gbm_scan_band_rows(const PlanState *state)
{
	return ((const ScanNode *) state)->nband_rows;
}

/* Empty if there are no more blocks. */
static GbmWindow
claim_range(ScanNode *node)
{
	GbmWindow range = node->unclaimed;

	node->unclaimed.first = node->unclaimed.end;
	return node->shared != NULL ? gbm_shared_scan_claim(node->shared) : range;
}

/* Points the cursor at more blocks.  False if the scan has ended, or its consumer has paused it. */
static bool
seek_next_range(ScanNode *node)
{
	GbmWindow range = claim_range(node);

	if (gbm_window_is_empty(range))
	{
		if (!node->cursor->is_held)
			end_run(node);
		node->has_ended = true;
		return false;
	}
	if (node->consumer != NULL)
		return node->consumer->take_range(node->consumer, node->cursor, range);
	if (node->rows != NULL)
		gbm_row_cursor_seek(node->rows, range);
	else
		gbm_cursor_seek(node->cursor, range, NULL);
	return true;
}

/* Most scans never recheck a row, so the expression is prepared on first use. */
static bool
recheck_row(ScanState *state, TupleTableSlot *slot)
{
	ScanNode *node = (ScanNode *) state;
	ExprContext *econtext = state->ps.ps_ExprContext;

	if (node->recheck == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(state->ps.state->es_query_cxt);

		node->recheck = ExecInitQual(((CustomScan *) state->ps.plan)->custom_exprs, &state->ps);
		MemoryContextSwitchTo(caller);
	}
	econtext->ecxt_scantuple = slot;
	return ExecQualAndReset(node->recheck, econtext);
}

/* Stores the next row of the current window.  False if it has no more. */
static bool
store_row(ScanNode *node, TupleTableSlot *slot)
{
	bool decodes = node->rows != NULL && node->index_only != NULL;

	while (decodes && node->next_row < node->rows->nrows)
	{
		if (gbm_index_only_store(node->index_only, node->rows, node->next_row++))
			return true;
		node->counts.nremoved_by_recheck++;
		CHECK_FOR_INTERRUPTS();
	}
	if (decodes)
		gbm_index_only_leave(node->index_only);
	while (gbm_heap_fetch_next(&node->fetch, slot))
	{
		if (!node->need_recheck || recheck_row(&node->base.ss, slot))
			return true;
		node->counts.nremoved_by_recheck++;
	}
	return false;
}

/* Each window of decoded rows is followed by those of its rows that it has left to the heap. */
static bool
load_window(ScanNode *node)
{
	do
	{
		if (gbm_cursor_next(node->cursor))
		{
			pgstat_count_index_tuples(node->fetch.index, node->cursor->ntids);
			gbm_heap_fetch_load(&node->fetch, node->cursor->tids, node->cursor->ntids);
			node->need_recheck = node->cursor->need_recheck;
			return true;
		}
		if (node->rows != NULL && gbm_row_cursor_next(node->rows))
		{
			pgstat_count_index_tuples(node->fetch.index, node->rows->nrows);
			node->next_row = 0;
			node->need_recheck = node->rows->need_recheck;
			if (node->index_only == NULL)
				gbm_heap_fetch_load(&node->fetch, node->rows->tids,
				                    gbm_sort_tids(node->rows->tids, node->rows->nrows));
			return true;
		}
	} while (seek_next_range(node));
	return false;
}

static TupleTableSlot *
next_row(ScanState *state)
{
	ScanNode *node = (ScanNode *) state;
	TupleTableSlot *slot = state->ss_ScanTupleSlot;

	if (node->has_ended)
		return ExecClearTuple(slot);
	if (node->cursor == NULL)
		start_run(node);
	while (!store_row(node, slot))
	{
		/* Hold no pin while the engine works. */
		ExecClearTuple(slot);
		gbm_heap_fetch_load(&node->fetch, NULL, 0);
		if (!load_window(node))
			return slot;
	}
	node->nband_rows++;
	return slot;
}

static TupleTableSlot *
exec_scan(CustomScanState *state)
{
	return ExecScan(&state->ss, next_row, recheck_row);
}

/* The views stay: the snapshot has not changed. */
static void
rescan(CustomScanState *state)
{
	ScanNode *node = (ScanNode *) state;

	end_run(node);
	node->has_ended = false;
	ExecScanReScan(&state->ss);
}

static void
end_scan(CustomScanState *state)
{
	ScanNode *node = (ScanNode *) state;

	gbm_heap_fetch_load(&node->fetch, NULL, 0);
	for (int i = 0; i < node->scope.nindexes; i++)
		index_close(node->scope.indexes[i]->relation, NoLock);
}

static Size
estimate_shared(CustomScanState *state, ParallelContext *parallel)
{
	gbm_dispatch_prepare();
	return sizeof(GbmSharedScan);
}

static void
reinitialize_shared(CustomScanState *state, ParallelContext *parallel, void *memory)
{
	ScanNode *node = (ScanNode *) state;

	node->shared = memory;
	gbm_shared_scan_rewind(node->shared, RelationGetNumberOfBlocks(state->ss.ss_currentRelation),
	                       parallel->nworkers + 1, node->narrow != NULL);
}

static void
initialize_shared(CustomScanState *state, ParallelContext *parallel, void *memory)
{
	gbm_shared_scan_init(memory);
	reinitialize_shared(state, parallel, memory);
}

static void
attach_worker(CustomScanState *state, shm_toc *toc, void *memory)
{
	((ScanNode *) state)->shared = memory;
}

/* Shared memory goes away after this, so the leader takes the workers' counts now. */
static void
shutdown_scan(CustomScanState *state)
{
	ScanNode *node = (ScanNode *) state;

	node->counts.nheap_fetches += node->fetch.nfetches;
	node->fetch.nfetches = 0;
	if (node->rows != NULL && !node->reads_bands)
		gbm_index_only_pause(node->index_only, node->reader->snapshot);
	if (node->shared != NULL)
		gbm_shared_scan_leave(node->shared, &node->counts);
	node->shared = NULL;
}

static void
explain_scan(CustomScanState *state, List *ancestors, struct ExplainState *es)
{
	ScanNode *node = (ScanNode *) state;
	GbmScanCounts counts = node->counts;

	counts.nheap_fetches += node->fetch.nfetches;
	gbm_explain_scan(&state->ss.ps, node->plan.index_oids, node->plan.pushed,
	                 node->index_only != NULL, &counts, ancestors, es);
}

const CustomScanMethods gbm_scan_methods = {.CustomName = GBM_SCAN_NAME,
                                            .CreateCustomScanState = create_state};

static const CustomExecMethods exec_methods = {.CustomName = GBM_SCAN_NAME,
                                               .BeginCustomScan = begin_scan,
                                               .ExecCustomScan = exec_scan,
                                               .EndCustomScan = end_scan,
                                               .ReScanCustomScan = rescan,
                                               .EstimateDSMCustomScan = estimate_shared,
                                               .InitializeDSMCustomScan = initialize_shared,
                                               .ReInitializeDSMCustomScan = reinitialize_shared,
                                               .InitializeWorkerCustomScan = attach_worker,
                                               .ShutdownCustomScan = shutdown_scan,
                                               .ExplainCustomScan = explain_scan};
