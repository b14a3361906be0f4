/*
 * order_node.c
 *	  Has a scan read one band after another, and sorts each.
 *
 * To the nodes above it this is a Sort that reads little of its input.  The scan applies its Filter
 * and computes the sort keys, so only rows that pass are sorted, however the scan came by them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "scan/explain.h"
#include "scan/node.h"
#include "scan/order_node.h"
#include "scan/row_free.h"

/* A band that is to make up for missing rows is made for this many times those. */
#define MARGIN 1.5

typedef struct OrderNode
{
	CustomScanState base;
	GbmOrderPlan plan;
	PlanState *scan;
	List *limits;
	GbmRowOrder order;
	AttrNumber attributes[GBM_MAX_ORDER_KEYS];
	TupleTableSlot *sorted;
	uint64 nbands;
	uint64 nspilled_bands;

	/* One run */
	MemoryContext run_context;
	GbmReader *reader; /* NULL before the first row and after the last */
	GbmBands *bands;
	const GbmBand *band; /* NULL before the first */
	Tuplesortstate *sort;
	bool has_ended;
	double nwanted;
	double ncounted; /* in the bands so far */
	double nreturned;
} OrderNode;

static const CustomExecMethods exec_methods;

void
gbm_order_plan_store(const GbmOrderPlan *plan, CustomScan *scan)
{
	scan->custom_exprs = plan->limits;
	scan->custom_private = list_make4(plan->keys, makeFloat(psprintf("%.3e", plan->nmatches)),
	                                  makeFloat(psprintf("%.3e", plan->nwanted)),
	                                  makeFloat(psprintf("%.3e", plan->first_matches_per_row)));
}

static Node *
create_state(CustomScan *scan)
{
	OrderNode *node = (OrderNode *) palloc0(sizeof(OrderNode));

	NodeSetTag(node, T_CustomScanState);
	node->base.methods = &exec_methods;
	node->plan =
		(GbmOrderPlan){.keys = linitial(scan->custom_private),
	                   .nmatches = floatVal(lsecond(scan->custom_private)),
	                   .limits = (List *) gbm_row_free_expr(scan, (Node *) scan->custom_exprs),
	                   .nwanted = floatVal(lthird(scan->custom_private)),
	                   .first_matches_per_row = floatVal(lfourth(scan->custom_private))};
	return (Node *) node;
}

static Oid
key_field(const OrderNode *node, int key, GbmSortField field)
{
	return list_nth_oid(list_nth(node->plan.keys, key), field);
}

static void
begin_order(CustomScanState *state, EState *estate, int eflags)
{
	OrderNode *node = (OrderNode *) state;

	node->scan = ExecInitNode(linitial(((CustomScan *) state->ss.ps.plan)->custom_plans), estate,
	                          eflags & ~EXEC_FLAG_REWIND);
	if (!gbm_is_scan(node->scan))
		elog(ERROR, "%s does not stand over a %s", GBM_ORDER_NAME, GBM_SCAN_NAME);
	state->custom_ps = list_make1(node->scan);
	node->limits = ExecInitExprList(node->plan.limits, &state->ss.ps);
	node->sorted =
		ExecInitExtraTupleSlot(estate, ExecGetResultType(node->scan), &TTSOpsMinimalTuple);
	node->order.nkeys = list_length(node->plan.keys);
	for (int i = 0; i < node->order.nkeys; i++)
	{
		GbmOrderKey *key = &node->order.keys[i];

		node->attributes[i] = (AttrNumber) key_field(node, i, GBM_SORT_ATTRIBUTE);
		key->column = (int) key_field(node, i, GBM_SORT_COLUMN);
		key->sort.ssup_cxt = CurrentMemoryContext;
		key->sort.ssup_collation = key_field(node, i, GBM_SORT_COLLATION);
		key->sort.ssup_nulls_first = key_field(node, i, GBM_SORT_NULLS_FIRST) != 0;
		PrepareSortSupportFromOrderingOp(key_field(node, i, GBM_SORT_OPERATOR), &key->sort);
	}
}

/* The Limit above has evaluated the same expressions, and would have raised any error. */
static double
count_wanted_rows(OrderNode *node)
{
	double nrows = 0;
	ListCell *cell;

	foreach (cell, node->limits)
	{
		bool isnull;
		Datum count =
			ExecEvalExprSwitchContext(lfirst(cell), node->base.ss.ps.ps_ExprContext, &isnull);

		/* LIMIT comes first, and NULL there means all rows. */
		if (isnull && foreach_current_index(cell) == 0)
			return (double) PG_INT64_MAX;
		nrows += isnull ? 0 : (double) DatumGetInt64(count);
	}
	return node->limits != NIL ? nrows : node->plan.nwanted;
}

static void
start_run(OrderNode *node)
{
	const GbmFilter *filter;

	if (node->run_context == NULL)
		node->run_context = AllocSetContextCreate(node->base.ss.ps.state->es_query_cxt,
		                                          "gpubitmap order", ALLOCSET_START_SMALL_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(node->run_context);

	/* WITH TIES and Incremental Sort look at one more row. */
	node->nwanted = count_wanted_rows(node) + 1;
	node->ncounted = node->nreturned = 0;
	node->reader = gbm_scan_begin_bands(node->scan, &filter);
	for (GbmOrderKey *key = node->order.keys; key < node->order.keys + node->order.nkeys; key++)
		key->type = gbm_scope_type(node->reader->scope, (GbmColumnRef){0, key->column});
	node->bands = gbm_bands_create(node->reader, &node->order, filter, node->plan.nmatches);
	MemoryContextSwitchTo(caller);
}

static void
end_sort(OrderNode *node)
{
	ExecClearTuple(node->base.ss.ss_ScanTupleSlot);
	ExecClearTuple(node->sorted);
	if (node->sort != NULL)
		tuplesort_end(node->sort);
	node->sort = NULL;
}

static void
end_run(OrderNode *node)
{
	if (node->reader == NULL)
		return;
	end_sort(node);
	gbm_reader_forget_codes(node->reader);
	MemoryContextReset(node->run_context);
	node->reader = NULL;
	node->band = NULL;
}

/*
 * Bands grow geometrically, so that there are few of them however wrong the estimates are.  A tie
 * is not of the size that was asked for, so it counts only from the band after the next.
 */
static double
size_next_band(const OrderNode *node)
{
	double nmissing = node->nwanted - node->nreturned;
	double nrows = node->ncounted * GBM_BAND_GROWTH;

	if (node->ncounted == 0)
		nrows = node->nwanted * node->plan.first_matches_per_row;
	else if (nmissing > 0)
		nrows = Min(nrows, Max(MARGIN * nmissing * node->ncounted / Max(1, node->nreturned),
		                       node->ncounted / GBM_BAND_GROWTH));
	else if (node->band->is_tied)
		nrows -= node->band->max_rows * GBM_BAND_GROWTH;
	return Max(nrows, GBM_MIN_BAND_ROWS);
}

static bool
is_in_band(OrderNode *node, TupleTableSlot *slot)
{
	MemoryContext caller =
		MemoryContextSwitchTo(node->base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	NullableDatum keys[GBM_MAX_ORDER_KEYS];

	for (int i = 0; i < node->order.nkeys; i++)
		keys[i].value = slot_getattr(slot, node->attributes[i], &keys[i].isnull);

	bool is_inside = !gbm_cut_follows(&node->order, &node->band->from, keys) &&
	                 gbm_cut_follows(&node->order, &node->band->to, keys);

	MemoryContextSwitchTo(caller);
	ResetExprContext(node->base.ss.ps.ps_ExprContext);
	return is_inside;
}

/* A row that is pending in another index than the driver may be offered for every band. */
static TupleTableSlot *
read_row(OrderNode *node)
{
	for (;;)
	{
		TupleTableSlot *slot = ExecProcNode(node->scan);

		if (TupIsNull(slot))
			return NULL;
		if (node->reader->scope->nindexes == 1 || is_in_band(node, slot))
			return slot;
	}
}

static void
sort_band(OrderNode *node)
{
	Oid operators[GBM_MAX_ORDER_KEYS];
	Oid collations[GBM_MAX_ORDER_KEYS];
	bool nulls_first[GBM_MAX_ORDER_KEYS];
	TuplesortInstrumentation statistics;

	for (int i = 0; i < node->order.nkeys; i++)
	{
		operators[i] = key_field(node, i, GBM_SORT_OPERATOR);
		collations[i] = node->order.keys[i].sort.ssup_collation;
		nulls_first[i] = node->order.keys[i].sort.ssup_nulls_first;
	}

	MemoryContext caller = MemoryContextSwitchTo(node->run_context);

	node->sort =
		tuplesort_begin_heap(node->sorted->tts_tupleDescriptor, node->order.nkeys, node->attributes,
	                         operators, collations, nulls_first, work_mem, NULL, TUPLESORT_NONE);
	MemoryContextSwitchTo(caller);
	for (TupleTableSlot *slot; (slot = read_row(node)) != NULL;)
		tuplesort_puttupleslot(node->sort, slot);
	tuplesort_performsort(node->sort);
	tuplesort_get_stats(node->sort, &statistics);
	node->nspilled_bands += statistics.spaceType == SORT_SPACE_TYPE_DISK;
}

/* False after the last. */
static bool
start_band(OrderNode *node)
{
	end_sort(node);
	if (node->band != NULL)
	{
		node->ncounted += node->band->max_rows;
		if (gbm_bands_note_visible(node->bands, ((ScanState *) node->scan)->ss_currentRelation,
		                           (double) gbm_scan_band_rows(node->scan)))
			node->ncounted = node->nreturned;
	}
	node->band = gbm_bands_next(node->bands, size_next_band(node));
	if (node->band == NULL)
		return false;
	node->nbands++;
	gbm_scan_seek_band(node->scan, node->band);
	if (!node->band->is_tied)
		sort_band(node);
	return true;
}

static TupleTableSlot *
next_in_band(OrderNode *node)
{
	if (node->band == NULL)
		return NULL;
	if (node->band->is_tied)
		return read_row(node);
	return tuplesort_gettupleslot(node->sort, true, false, node->sorted, NULL) ? node->sorted
	                                                                           : NULL;
}

/* After a concurrent update, the scan is given the one row to check again in place of its own. */
static bool
is_rechecking(const OrderNode *node)
{
	const EPQState *recheck = node->scan->state->es_epq_active;
	Index place = ((const Scan *) node->scan->plan)->scanrelid - 1;

	return recheck != NULL && (recheck->relsubs_done[place] || recheck->relsubs_slot[place] ||
	                           recheck->relsubs_rowmark[place]);
}

static TupleTableSlot *
next_row(OrderNode *node)
{
	if (is_rechecking(node))
		return ExecProcNode(node->scan);
	if (node->has_ended)
		return NULL;
	if (node->reader == NULL)
		start_run(node);
	do
	{
		TupleTableSlot *slot = next_in_band(node);

		if (slot != NULL)
		{
			node->nreturned++;
			return slot;
		}
	} while (start_band(node));
	end_run(node);
	node->has_ended = true;
	return NULL;
}

static TupleTableSlot *
exec_order(CustomScanState *state)
{
	TupleTableSlot *slot = ExecClearTuple(state->ss.ss_ScanTupleSlot);
	ExprContext *econtext = state->ss.ps.ps_ExprContext;

	ResetExprContext(econtext);

	TupleTableSlot *row = next_row((OrderNode *) state);

	if (TupIsNull(row))
		return NULL;
	slot_getallattrs(row);
	memcpy(slot->tts_values, row->tts_values, row->tts_nvalid * sizeof(Datum));
	memcpy(slot->tts_isnull, row->tts_isnull, row->tts_nvalid * sizeof(bool));
	econtext->ecxt_scantuple = ExecStoreVirtualTuple(slot);
	return state->ss.ps.ps_ProjInfo != NULL ? ExecProject(state->ss.ps.ps_ProjInfo) : slot;
}

/* The scan is rescanned at once, since the next band must not be undone by a later rescan. */
static void
rescan_order(CustomScanState *state)
{
	OrderNode *node = (OrderNode *) state;

	if (state->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(node->scan, state->ss.ps.chgParam);
	ExecReScan(node->scan);
	end_run(node);
	node->has_ended = false;
}

static void
end_order(CustomScanState *state)
{
	OrderNode *node = (OrderNode *) state;

	end_sort(node);
	ExecEndNode(node->scan);
}

static char *
describe_key(OrderNode *node, int number, List *ancestors, ExplainState *es)
{
	PlanState *state = &node->base.ss.ps;
	List *outputs = ((CustomScan *) state->plan)->custom_scan_tlist;
	Node *expr = (Node *) list_nth_node(TargetEntry, outputs, node->attributes[number] - 1)->expr;
	const SortSupportData *sort = &node->order.keys[number].sort;
	char *text = gbm_explain_expression(state, expr, ancestors, es);

	if (sort->ssup_collation != exprCollation(expr))
		text = psprintf("%s COLLATE %s", text,
		                quote_identifier(get_collation_name(sort->ssup_collation)));
	return psprintf("%s%s%s", text, sort->ssup_reverse ? " DESC" : "",
	                sort->ssup_nulls_first == sort->ssup_reverse ? ""
	                : sort->ssup_nulls_first                     ? " NULLS FIRST"
	                                                             : " NULLS LAST");
}

static void
explain_order(CustomScanState *state, List *ancestors, ExplainState *es)
{
	OrderNode *node = (OrderNode *) state;
	List *keys = NIL;

	for (int i = 0; i < node->order.nkeys; i++)
		keys = lappend(keys, describe_key(node, i, ancestors, es));
	ExplainPropertyList("Sort Key", keys, es);
	if (!es->analyze)
		return;
	ExplainPropertyUInteger("Bands", NULL, node->nbands, es);
	gbm_explain_rare_count("Bands Sorted on Disk", node->nspilled_bands, es);
}

const CustomScanMethods gbm_order_methods = {.CustomName = GBM_ORDER_NAME,
                                             .CreateCustomScanState = create_state};

static const CustomExecMethods exec_methods = {.CustomName = GBM_ORDER_NAME,
                                               .BeginCustomScan = begin_order,
                                               .ExecCustomScan = exec_order,
                                               .EndCustomScan = end_order,
                                               .ReScanCustomScan = rescan_order,
                                               .ExplainCustomScan = explain_order};
