/*
 * node.c
 *	  The executor callbacks of GpuBitmapJoin.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "join/layout.h"
#include "join/node.h"
#include "join/pair.h"
#include "join/stage.h"
#include "scan/node.h"
#include "scan/partitions.h"
#include "scan/privileges.h"

typedef struct JoinNode
{
	CustomScanState base;
	GbmJoinPlan plan;
	PlanState *facts;
	PlanState *source; /* that plan, or one of its scans */
	int nfact_columns;
	int ndimensions;
	GbmDimension *dimensions;
	GbmStage *last_stage;
	bool has_begun;

	GbmDimension *kept; /* by a right join; or NULL */
	int first_kept_column;
} JoinNode;

typedef struct FactScan
{
	JoinNode *join;
	PlanState *state;

	/* Of its current run */
	bool is_exact; /* the filter and the scope's joined columns tell all, but for the strays */
	List *strays;
	List *sieves;
} FactScan;

static const CustomExecMethods exec_methods;

void
gbm_join_plan_store(const GbmJoinPlan *plan, CustomScan *scan)
{
	scan->custom_exprs = plan->clauses;
	scan->custom_private =
		list_make4(plan->types, plan->by_index, plan->unique, makeBoolean(plan->is_counted));
}

static Node *
create_state(CustomScan *scan)
{
	JoinNode *node = palloc0(sizeof(JoinNode));

	NodeSetTag(node, T_CustomScanState);
	node->base.methods = &exec_methods;
	node->plan = (GbmJoinPlan){.clauses = scan->custom_exprs,
	                           .types = linitial(scan->custom_private),
	                           .by_index = lsecond(scan->custom_private),
	                           .unique = lthird(scan->custom_private),
	                           .is_counted = boolVal(lfourth(scan->custom_private))};
	return (Node *) node;
}

static const OpExpr *
clause_of(const JoinNode *node, int dimension)
{
	Node *clause = list_nth(node->plan.clauses, dimension);

	return castNode(OpExpr, IsA(clause, SubPlan) ? ((SubPlan *) clause)->testexpr : clause);
}

static Node *
fact_key(const JoinNode *node, int dimension)
{
	return linitial(clause_of(node, dimension)->args);
}

/* Puts the scan's own expressions in place of the fact table's columns, and numbers the others. */
static Node *
restate(Node *expr, void *argument)
{
	const FactScan *scan = argument;

	if (expr == NULL || !IsA(expr, Var))
		return expression_tree_mutator(expr, restate, argument);

	Var *var = copyObjectImpl(expr);

	Assert(var->varno == INDEX_VAR);
	if (var->varattno <= scan->join->nfact_columns)
		return (Node *) list_nth_node(TargetEntry, scan->state->plan->targetlist, var->varattno - 1)
		    ->expr;
	var->varattno = (AttrNumber) (var->varattno - scan->join->nfact_columns);
	return (Node *) var;
}

/* Also gives the scope its joined columns. */
static GbmFilter *
narrow_scan(void *argument, GbmScope *scope)
{
	FactScan *scan = argument;
	JoinNode *node = scan->join;
	List *filters = NIL;

	scan->is_exact = true;
	scan->strays = NIL;
	scan->sieves = NIL;
	scope->njoined = 0;
	scope->joined = palloc(node->base.ss.ss_ScanTupleSlot->tts_tupleDescriptor->natts *
	                       sizeof(GbmJoinedColumn));
	for (int i = 0; i < node->ndimensions; i++)
	{
		GbmDimension *dimension = &node->dimensions[i];
		GbmFactKey key =
			gbm_layout_fact_key(scope, restate(fact_key(node, i), scan), clause_of(node, i)->opno);
		bool is_indexed = key.column >= 0;
		GbmLookup *lookup = gbm_layout_key_lookup(key, dimension->lookup);

		if (is_indexed)
			filters = lappend(filters, gbm_dimension_filter(dimension, key.column, lookup));
		if (is_indexed && dimension->repeats != NULL)
			scan->strays = lappend(
				scan->strays,
				gbm_filter_lookup(key.column, gbm_layout_key_lookup(key, dimension->repeats)));
		if (is_indexed && key.bucket == NULL && gbm_dimension_may_sift(dimension))
		{
			GbmSieve *sieve = palloc(sizeof(GbmSieve));

			*sieve = (GbmSieve){dimension, key.column};
			scan->sieves = lappend(scan->sieves, sieve);
		}
		scan->is_exact &= is_indexed && dimension->columns != NULL;
		for (int column = 0; scan->is_exact && column < dimension->shape.ncolumns; column++)
		{
			GbmJoinedColumn *joined = &scope->joined[scope->njoined++];

			*joined = dimension->columns[column];
			joined->key = key.column;
			joined->codes = gbm_lookup_through(joined->codes, dimension->lookup, lookup);
			joined->context = CurrentMemoryContext;
		}
	}
	return gbm_filter_join(GBM_FILTER_AND, filters);
}

/* Looks through the nodes that pass rows on unchanged. */
static void
find_scans(JoinNode *node, PlanState *state)
{
	if (IsA(state, AppendState))
	{
		for (int i = 0; i < ((AppendState *) state)->as_nplans; i++)
			find_scans(node, ((AppendState *) state)->appendplans[i]);
	}
	else if (IsA(state, ResultState) && outerPlanState(state) != NULL)
		find_scans(node, outerPlanState(state));
	else if (gbm_is_served_scan(state->plan))
	{
		FactScan *scan = palloc(sizeof(FactScan));

		*scan = (FactScan){.join = node, .state = state};
		gbm_scan_set_narrower(state, narrow_scan, scan);
	}
}

/* Preparing a SubPlan makes it one of the node's, for EXPLAIN and for changes of parameters. */
static PlanState *
begin_not_in(JoinNode *node, SubPlan *subplan)
{
	ExecInitExpr((Expr *) subplan, &node->base.ss.ps);
	return llast_node(SubPlanState, node->base.ss.ps.subPlan)->planstate;
}

/* Takes the next of the node's children, if the dimension has one. */
static void
begin_dimension(JoinNode *node, int number, int *child)
{
	Node *listed = list_nth(node->plan.clauses, number);
	bool is_not_in = IsA(listed, SubPlan);
	PlanState *plan = is_not_in ? begin_not_in(node, (SubPlan *) listed)
	                            : list_nth(node->base.custom_ps, (*child)++);
	const OpExpr *clause = clause_of(node, number);
	JoinType type = list_nth_int(node->plan.types, number);
	GbmDimension *dimension = &node->dimensions[number];

	*dimension = (GbmDimension){.type = type == JOIN_RIGHT ? JOIN_INNER : type,
	                            .is_kept = type == JOIN_RIGHT,
	                            .is_not_in = is_not_in,
	                            .plan = plan,
	                            .shape.is_unique = list_nth_int(node->plan.unique, number),
	                            .max_keys = gbm_max_keys_of_each(node->ndimensions),
	                            .is_counted = node->plan.is_counted};
	gbm_join_key_init(&dimension->shape.key, clause->opno, clause->inputcollid,
	                  exprType(lsecond(clause->args)));
	gbm_pair_init(&dimension->shape.key, gbm_pair_halves(fact_key(node, number), clause->opno));
	gbm_dimension_init(dimension, list_nth_int(node->plan.by_index, number));
}

static void
begin_join(CustomScanState *state, EState *estate, int eflags)
{
	JoinNode *node = (JoinNode *) state;
	TupleTableSlot *joined = state->ss.ss_ScanTupleSlot;
	ListCell *cell;

	gbm_check_execute_in((Node *) node->plan.clauses);

	/* A trigger may overwrite the row that we return, and a repeated key needs that row again. */
	if (state->ss.ps.ps_ProjInfo == NULL)
		ExecAssignProjectionInfo(&state->ss.ps, joined->tts_tupleDescriptor);
	foreach (cell, ((CustomScan *) state->ss.ps.plan)->custom_plans)
		state->custom_ps = lappend(state->custom_ps,
		                           ExecInitNode(lfirst(cell), estate, eflags & ~EXEC_FLAG_REWIND));
	node->source = node->facts = linitial(state->custom_ps);
	node->nfact_columns = list_length(node->facts->plan->targetlist);
	node->ndimensions = list_length(node->plan.clauses);
	node->dimensions = palloc(node->ndimensions * sizeof(GbmDimension));
	for (int i = 0, child = 1, first_column = node->nfact_columns; i < node->ndimensions; i++)
	{
		TupleTableSlot *row =
			i == node->ndimensions - 1
				? joined
				: ExecInitExtraTupleSlot(estate, joined->tts_tupleDescriptor, &TTSOpsVirtual);

		begin_dimension(node, i, &child);
		node->last_stage =
			gbm_stage_create(&node->dimensions[i], node->last_stage, first_column,
		                     ExecInitExpr((Expr *) fact_key(node, i), &state->ss.ps), row, estate);
		if (node->dimensions[i].is_kept)
		{
			node->kept = &node->dimensions[i];
			node->first_kept_column = first_column;
		}
		first_column += node->dimensions[i].shape.ncolumns;
	}
	find_scans(node, node->facts);
}

/* Unlike ExecScan, this never takes the node for a pushed-down join during EvalPlanQual. */
static TupleTableSlot *
exec_join(CustomScanState *state)
{
	JoinNode *node = (JoinNode *) state;
	PlanState *plan_state = &state->ss.ps;
	ExprContext *econtext = plan_state->ps_ExprContext;

	if (!node->has_begun)
		gbm_dimensions_read(node->dimensions, node->ndimensions);
	node->has_begun = true;
	for (;;)
	{
		ResetExprContext(econtext);

		/* An aggregate may call from a short-lived context, and the stages hold rows for longer. */
		MemoryContext caller = MemoryContextSwitchTo(plan_state->state->es_query_cxt);
		TupleTableSlot *row = gbm_stage_next(node->last_stage, node->source);

		MemoryContextSwitchTo(caller);
		if (row == NULL)
			return NULL;
		econtext->ecxt_scantuple = row;
		if (ExecQual(plan_state->qual, econtext))
			return ExecProject(plan_state->ps_ProjInfo);
		InstrCountFiltered1(plan_state, 1);
	}
}

/* The scans' filters refer to the dimensions, so they must be let go first. */
static void
rescan(CustomScanState *state)
{
	JoinNode *node = (JoinNode *) state;
	ListCell *cell;

	foreach (cell, state->ss.ps.chgParam != NULL ? state->custom_ps : NIL)
		UpdateChangedParamSet(lfirst(cell), state->ss.ps.chgParam);
	gbm_stage_reset(node->last_stage);
	ExecReScan(node->facts);
	for (int i = 0; i < node->ndimensions; i++)
	{
		if (node->dimensions[i].plan->chgParam != NULL)
			gbm_dimension_forget(&node->dimensions[i]);
	}
	node->source = node->facts;
	node->has_begun = false;
}

static void
end_join(CustomScanState *state)
{
	JoinNode *node = (JoinNode *) state;
	ListCell *cell;

	gbm_stage_reset(node->last_stage);
	for (int i = 0; i < node->ndimensions; i++)
		gbm_dimension_forget(&node->dimensions[i]);
	foreach (cell, state->custom_ps)
		ExecEndNode(lfirst(cell));
}

PlanState *
gbm_join_facts(PlanState *node)
{
	if (!IsA(node, CustomScanState) || ((CustomScanState *) node)->methods != &exec_methods)
		return NULL;
	return ((JoinNode *) node)->facts;
}

bool
gbm_join_describe(PlanState *node, PlanState *scan, GbmJoinedScan *joined)
{
	FactScan *found = gbm_scan_narrower_argument(scan);

	*joined = (GbmJoinedScan){(List *) restate((Node *) node->plan->targetlist, found),
	                          (List *) restate((Node *) node->plan->qual, found), found->strays,
	                          found->sieves};
	return found->is_exact;
}

void
gbm_join_continue(PlanState *node, PlanState *scan)
{
	((JoinNode *) node)->source = scan;
}

bool
gbm_join_keeps_rows(PlanState *node)
{
	return ((JoinNode *) node)->kept != NULL;
}

TupleTableSlot *
gbm_join_next_kept_row(PlanState *node)
{
	JoinNode *join = (JoinNode *) node;
	TupleTableSlot *joined = ExecClearTuple(join->base.ss.ss_ScanTupleSlot);

	memset(joined->tts_isnull, true, joined->tts_tupleDescriptor->natts * sizeof(bool));
	if (!gbm_dimension_next_kept(join->kept, &joined->tts_values[join->first_kept_column],
	                             &joined->tts_isnull[join->first_kept_column]))
		return NULL;
	return ExecStoreVirtualTuple(joined);
}

static char *
deparse(Plan *plan, Node *expr, List *ancestors, ExplainState *es)
{
	return deparse_expression(expr, set_deparse_context_plan(es->deparse_cxt, plan, ancestors),
	                          true, false);
}

static void
explain_report(const GbmDimensionReport *report, ExplainState *es)
{
	bool shows_all = es->format != EXPLAIN_FORMAT_TEXT;

	ExplainPropertyText("Read From", report->source, es);
	ExplainPropertyUInteger("Rows Passed", NULL, report->npassed, es);
	if (shows_all || report->nfetched > 0)
		ExplainPropertyUInteger("Rows Fetched", NULL, report->nfetched, es);
	if (shows_all || report->has_repeats)
		ExplainPropertyBool("Repeated Keys", report->has_repeats, es);
}

static void
explain_dimension(JoinNode *node, int number, List *ancestors, ExplainState *es)
{
	static const char *const types[] = {[JOIN_INNER] = "Inner",
	                                    [JOIN_LEFT] = "Left",
	                                    [JOIN_RIGHT] = "Right",
	                                    [JOIN_SEMI] = "Semi",
	                                    [JOIN_ANTI] = "Anti"};
	const GbmDimension *dimension = &node->dimensions[number];
	Plan *plan = node->base.ss.ps.plan;
	Plan *child = dimension->plan->plan;
	Node *key = (Node *) linitial_node(TargetEntry, child->targetlist)->expr;

	ExplainPropertyText("Dimension Key",
	                    psprintf("%s %s %s", deparse(plan, fact_key(node, number), ancestors, es),
	                             get_opname(clause_of(node, number)->opno),
	                             deparse(child, key, lcons(plan, list_copy(ancestors)), es)),
	                    es);
	es->indent += es->format == EXPLAIN_FORMAT_TEXT;
	ExplainPropertyText(
		"Join Type",
		dimension->is_not_in ? "Not In" : types[list_nth_int(node->plan.types, number)], es);
	if (es->analyze && dimension->report.source != NULL)
		explain_report(&dimension->report, es);
	else
		ExplainPropertyText("Read From", dimension->index != NULL ? "index" : "plan", es);
	es->indent -= es->format == EXPLAIN_FORMAT_TEXT;
}

static void
explain_join(CustomScanState *state, List *ancestors, ExplainState *es)
{
	JoinNode *node = (JoinNode *) state;

	ExplainOpenGroup("Dimensions", "Dimensions", false, es);
	for (int i = 0; i < node->ndimensions; i++)
	{
		ExplainOpenGroup("Dimension", NULL, true, es);
		explain_dimension(node, i, ancestors, es);
		ExplainCloseGroup("Dimension", NULL, true, es);
	}
	ExplainCloseGroup("Dimensions", "Dimensions", false, es);
}

const CustomScanMethods gbm_join_methods = {.CustomName = GBM_JOIN_NAME,
                                            .CreateCustomScanState = create_state};

static const CustomExecMethods exec_methods = {.CustomName = GBM_JOIN_NAME,
                                               .BeginCustomScan = begin_join,
                                               .ExecCustomScan = exec_join,
                                               .EndCustomScan = end_join,
                                               .ReScanCustomScan = rescan,
                                               .ExplainCustomScan = explain_join};
