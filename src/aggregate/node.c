/*
 * node.c
 *	  The executor callbacks of GpuBitmapAggregate.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "nodes/makefuncs.h"

#include "compat.h"
#include "aggregate/group_merge.h"
#include "aggregate/input.h"
#include "aggregate/node.h"
#include "aggregate/outputs.h"
#include "scan/explain.h"
#include "scan/privileges.h"
#include "scan/row_free.h"

/* After so many attempts have met an expired view, the groups are merged in the backend. */
#define TALLY_TRIES 3

typedef struct AggregateNode
{
	CustomScanState base;
	GbmAggregation aggregation;
	PlanState *child;
	GbmAggregateInput *input; /* NULL in the final stage */
	GbmGroups *groups;
	GbmOutputs *outputs;
	MemoryContext group_context; /* holds the values of the group that was returned last */
	bool has_read_child;
	List *shortlist_exprs; /* of ExprState */
	GbmTallyCounts tally_counts;
} AggregateNode;

static const CustomExecMethods exec_methods;

List *
gbm_aggregation_store(const GbmAggregation *aggregation, GbmAggregateStage stage)
{
	GbmAggregation fixed = *aggregation;
	StringInfoData bytes;

	fixed.stage = stage;
	fixed.accumulators = NULL;
	fixed.outputs = NULL;
	pq_begintypsend(&bytes);
	appendBinaryStringInfoNT(&bytes, (const char *) &fixed, sizeof(fixed));
	appendBinaryStringInfoNT(&bytes, (const char *) aggregation->outputs,
	                         aggregation->noutputs * (int) sizeof(GbmAggregateOutput));
	if (aggregation->naccumulators > 0)
		appendBinaryStringInfoNT(&bytes, (const char *) aggregation->accumulators,
		                         aggregation->naccumulators * (int) sizeof(GbmAccumulator));
	return list_make1(makeConst(BYTEAOID, -1, InvalidOid, -1,
	                            PointerGetDatum(pq_endtypsend(&bytes)), false, false));
}

/* The filter of the elements or NULL, the list of the shortlist's, and then the fractions. */
List *
gbm_aggregation_exprs(const GbmMatchedAggregation *matched, GbmAggregateStage stage)
{
	return list_concat(list_make2(stage != GBM_STAGE_FINAL ? matched->element_filter : NULL,
	                              matched->aggregation.is_tallied
	                                  ? copyObjectImpl(matched->shortlist_exprs)
	                                  : NIL),
	                   stage != GBM_STAGE_PARTIAL ? matched->fractions : NIL);
}

/* The arrays are copied, since a bytea does not align them. */
static void
load_aggregation(GbmAggregation *aggregation, const char *bytes)
{
	memcpy(aggregation, bytes, sizeof(GbmAggregation));

	Size outputs_bytes = aggregation->noutputs * sizeof(GbmAggregateOutput);
	Size nbytes = outputs_bytes + aggregation->naccumulators * sizeof(GbmAccumulator);
	char *arrays = memcpy(palloc(nbytes), bytes + sizeof(GbmAggregation), nbytes);

	aggregation->outputs = (GbmAggregateOutput *) arrays;
	aggregation->accumulators = (GbmAccumulator *) (arrays + outputs_bytes);
}

static Node *
create_state(CustomScan *scan)
{
	AggregateNode *node = palloc0(sizeof(AggregateNode));
	const bytea *bytes = DatumGetByteaP(linitial_node(Const, scan->custom_private)->constvalue);

	NodeSetTag(node, T_CustomScanState);
	node->base.methods = &exec_methods;
	load_aggregation(&node->aggregation, VARDATA(bytes));
	return (Node *) node;
}

static void
begin_aggregate(CustomScanState *state, EState *estate, int eflags)
{
	AggregateNode *node = (AggregateNode *) state;
	CustomScan *scan = (CustomScan *) state->ss.ps.plan;

	gbm_check_execute_in((Node *) scan->custom_scan_tlist);
	for (int key = 0; key < node->aggregation.nkeys; key++)
		gbm_check_execute_equality(node->aggregation.keys[key].sort_operator);
	node->groups = gbm_groups_create(&node->aggregation);
	if (gbm_is_facet(&node->aggregation))
		node->groups->unnester = gbm_unnester_create(
			node->aggregation.keys[node->aggregation.element_key].type,
			(Expr *) gbm_row_free_expr(scan, linitial(scan->custom_exprs)), &state->ss.ps);
	node->outputs = gbm_outputs_create(state, node->groups, list_copy_tail(scan->custom_exprs, 2));
	node->shortlist_exprs = ExecInitExprList(
		(List *) gbm_row_free_expr(scan, lsecond(scan->custom_exprs)), &state->ss.ps);
	node->group_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap group", ALLOCSET_DEFAULT_SIZES);
	eflags &= ~EXEC_FLAG_REWIND;
	if (node->aggregation.stage == GBM_STAGE_FINAL)
		node->child = ExecInitNode(linitial(scan->custom_plans), estate, eflags);
	else
		node->input =
			gbm_aggregate_input_begin(linitial(scan->custom_plans), llast(scan->custom_private),
		                              estate, eflags, node->groups, &node->child);
	state->custom_ps = list_make1(node->child);
}

static void
read_partial_groups(AggregateNode *node)
{
	for (;;)
	{
		TupleTableSlot *row = ExecProcNode(node->child);
		bool isnull;

		if (TupIsNull(row))
			break;

		MemoryContext caller = MemoryContextSwitchTo(node->group_context);

		gbm_groups_add_partial(node->groups, DatumGetByteaPP(slot_getattr(row, 1, &isnull)));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(node->group_context);
	}
}

/* Finds the percentiles of a round that had a focus, and tells whether they are the true ones. */
static bool
round_is_exact(AggregateNode *node)
{
	TupleTableSlot *slot = node->base.ss.ss_ScanTupleSlot;
	bool is_in_use = false;
	bool is_exact = true;
	ListCell *cell;

	foreach (cell, node->groups->focuses)
		is_in_use |= gbm_focus_is_in_use(lfirst(cell));
	if (!is_in_use)
		return true;

	MemoryContext caller = MemoryContextSwitchTo(node->group_context);

	do
	{
		ExecClearTuple(slot);
		MemoryContextReset(node->group_context);
		gbm_outputs_next(node->outputs);
	} while (!TupIsNull(slot));
	MemoryContextSwitchTo(caller);
	gbm_groups_rewind(node->groups);
	foreach (cell, node->groups->focuses)
		is_exact &= gbm_focus_settle(lfirst(cell));
	return is_exact;
}

static void
read_rounds(AggregateNode *node)
{
	ListCell *cell;

	foreach (cell, node->groups->focuses)
		gbm_focus_reset(lfirst(cell));
	for (gbm_aggregate_input_read(node->input); !round_is_exact(node);
	     gbm_aggregate_input_read(node->input))
	{
		gbm_groups_reset(node->groups);
		ExecReScan(node->child);
	}
}

/* If this fails, the child is ready to be read again. */
static bool
read_tallies(AggregateNode *node)
{
	GbmTallyOutcome outcome = GBM_TALLY_EXPIRED;
	GbmBoundShortlist shortlist;

	if (!node->aggregation.is_tallied)
		return false;
	if (!gbm_can_skip_heap())
	{
		node->tally_counts.nabandoned++;
		node->tally_counts.latest_failure = "the transaction must read every row from the heap";
		return false;
	}
	gbm_shortlist_bind(&node->aggregation.shortlist, node->shortlist_exprs,
	                   node->base.ss.ps.ps_ExprContext, &shortlist);
	for (int tries = 0; tries < TALLY_TRIES && outcome == GBM_TALLY_EXPIRED; tries++)
	{
		outcome = gbm_aggregate_input_tally(node->input, &shortlist, &node->tally_counts);
		if (outcome == GBM_TALLY_DONE)
			return true;
		gbm_groups_reset(node->groups);
		ExecReScan(node->child);
	}
	node->tally_counts.nabandoned++;
	return false;
}

static void
read_child(AggregateNode *node)
{
	if (node->input == NULL)
		read_partial_groups(node);
	else if (!read_tallies(node))
		read_rounds(node);
	node->has_read_child = true;
}

static TupleTableSlot *
next_group(ScanState *state)
{
	AggregateNode *node = (AggregateNode *) state;
	TupleTableSlot *slot = ExecClearTuple(state->ss_ScanTupleSlot);

	if (!node->has_read_child)
		read_child(node);
	MemoryContextReset(node->group_context);

	MemoryContext caller = MemoryContextSwitchTo(node->group_context);

	if (node->aggregation.stage == GBM_STAGE_PARTIAL)
	{
		bytea *partial = gbm_groups_next_partial(node->groups);

		slot->tts_values[0] = PointerGetDatum(partial);
		slot->tts_isnull[0] = false;
		if (partial != NULL)
			ExecStoreVirtualTuple(slot);
	}
	else
		gbm_outputs_next(node->outputs);
	MemoryContextSwitchTo(caller);
	return slot;
}

/* Unlike ExecScan, this never takes the node for a pushed-down join during EvalPlanQual. */
static TupleTableSlot *
exec_aggregate(CustomScanState *state)
{
	PlanState *plan_state = &state->ss.ps;
	ExprContext *econtext = plan_state->ps_ExprContext;

	for (;;)
	{
		ResetExprContext(econtext);
		econtext->ecxt_scantuple = next_group(&state->ss);
		if (TupIsNull(econtext->ecxt_scantuple))
			return NULL;
		if (ExecQual(plan_state->qual, econtext))
			return plan_state->ps_ProjInfo ? ExecProject(plan_state->ps_ProjInfo)
			                               : econtext->ecxt_scantuple;
		InstrCountFiltered1(plan_state, 1);
	}
}

static void
rescan(CustomScanState *state)
{
	AggregateNode *node = (AggregateNode *) state;

	ExecClearTuple(state->ss.ss_ScanTupleSlot);
	gbm_groups_reset(node->groups);
	node->has_read_child = false;
	if (state->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(node->child, state->ss.ps.chgParam);
	if (node->child->chgParam == NULL)
		ExecReScan(node->child);
}

static void
end_aggregate(CustomScanState *state)
{
	AggregateNode *node = (AggregateNode *) state;

	gbm_groups_reset(node->groups);
	if (node->input != NULL)
		gbm_aggregate_input_end(node->input);
	else
		ExecEndNode(node->child);
}

static void
explain_tally(const AggregateNode *node, ExplainState *es)
{
	const GbmShortlist *shortlist = &node->aggregation.shortlist;
	const GbmTallyCounts *counts = &node->tally_counts;

	ExplainPropertyText("Tally",
	                    shortlist->has_limit         ? "best groups"
	                    : shortlist->nconditions > 0 ? "passing groups"
	                                                 : "all groups",
	                    es);
	if (!es->analyze)
		return;
	ExplainPropertyUInteger("Tallied Groups", NULL, counts->ngroups, es);
	if (counts->nseeds > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Tally Seeds", NULL, counts->nseeds, es);
	if (counts->nportions > 1 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Tally Portions", NULL, counts->nportions, es);
	if (counts->nabandoned > 0)
		ExplainPropertyText("Tally Abandoned", counts->latest_failure, es);
}

static void
explain_aggregate(CustomScanState *state, List *ancestors, ExplainState *es)
{
	const GbmAggregation *aggregation = &((AggregateNode *) state)->aggregation;
	List *outputs = ((CustomScan *) state->ss.ps.plan)->custom_scan_tlist;
	Node *element_filter = linitial(((CustomScan *) state->ss.ps.plan)->custom_exprs);
	List *sets = NIL;
	List *keys = NIL;

	if (aggregation->stage != GBM_STAGE_WHOLE)
		ExplainPropertyText("Partial Mode",
		                    aggregation->stage == GBM_STAGE_PARTIAL ? "Partial" : "Finalize", es);
	if (aggregation->is_tallied)
		explain_tally((AggregateNode *) state, es);
	if (element_filter != NULL)
		ExplainPropertyText("Element Filter",
		                    gbm_explain_expression(&state->ss.ps, element_filter, ancestors, es),
		                    es);
	if (aggregation->stage == GBM_STAGE_PARTIAL || aggregation->nkeys == 0)
		return;
	for (int key = 0; key < aggregation->nkeys; key++)
		keys = lappend(
			keys, gbm_explain_expression(&state->ss.ps,
		                                 (Node *) list_nth_node(TargetEntry, outputs, key)->expr,
		                                 ancestors, es));
	for (int set = 0; set < aggregation->nsets; set++)
	{
		StringInfo members = makeStringInfo();

		for (int key = 0; key < aggregation->nkeys; key++)
		{
			if (aggregation->sets[set] & (1u << key))
				appendStringInfo(members, "%s%s", members->len > 0 ? ", " : "",
				                 (char *) list_nth(keys, key));
		}
		sets = lappend(sets, psprintf("(%s)", members->data));
	}
	if (aggregation->nsets == 1)
		ExplainPropertyList("Group Key", keys, es);
	else
		ExplainPropertyList("Grouping Sets", sets, es);
}

const CustomScanMethods gbm_aggregate_methods = {.CustomName = GBM_AGGREGATE_NAME,
                                                 .CreateCustomScanState = create_state};

static const CustomExecMethods exec_methods = {.CustomName = GBM_AGGREGATE_NAME,
                                               .BeginCustomScan = begin_aggregate,
                                               .ExecCustomScan = exec_aggregate,
                                               .EndCustomScan = end_aggregate,
                                               .ReScanCustomScan = rescan,
                                               .ExplainCustomScan = explain_aggregate};
