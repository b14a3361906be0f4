/*
 * laziness.c
 *	  Finds the parts of an expression that a row guards, and tells which of them can fail.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "query/match/bucket.h"
#include "query/match/function.h"
#include "query/match/harmless.h"
#include "query/match/laziness.h"

/* No arithmetic overflows within this distance of the present. */
#define MAX_DAYS_FROM_NOW 365000.0

typedef struct Walk
{
	PlannerInfo *root;
	const GbmScope *scope;
	bool guarded; /* some rows do not reach this part */
	bool is_lazy; /* in an argument that the scan computes only where its FILTER holds */
} Walk;

static double
days_in(const Const *shift)
{
	if (shift->consttype == INT4OID)
		return fabs((double) DatumGetInt32(shift->constvalue));

	const Interval *interval = DatumGetIntervalP(shift->constvalue);

	return fabs((double) interval->month * DAYS_PER_MONTH) + fabs((double) interval->day) +
	       fabs((double) interval->time / USECS_PER_DAY);
}

static bool
is_literal(const Node *node)
{
	return IsA(node, Const) && !((const Const *) node)->constisnull;
}

/* How far from the present an expression such as "now() - interval '1 day'" is.  Else infinity. */
static double
days_from_now(Node *node)
{
	GbmCallExpr call;

	check_stack_depth();
	if (IsA(node, SQLValueFunction))
		return 0;
	if (!gbm_as_call(node, &call))
		return INFINITY;

	switch (call.function)
	{
		case F_NOW:
		case F_STATEMENT_TIMESTAMP:
		case F_TRANSACTION_TIMESTAMP:
			return 0;
		case F_DATE_TIMESTAMP:
		case F_DATE_TIMESTAMPTZ:
		case F_TIMESTAMP_DATE:
		case F_TIMESTAMP_TIMESTAMPTZ:
		case F_TIMESTAMPTZ_DATE:
		case F_TIMESTAMPTZ_TIMESTAMP:
			return days_from_now(linitial(call.args));
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
			return is_literal(linitial(call.args)) &&
			               gbm_is_bucket_unit(linitial_node(Const, call.args)->constvalue)
			           ? days_from_now(lsecond(call.args))
			           : INFINITY;
		case F_DATE_MI_INTERVAL:
		case F_DATE_MII:
		case F_DATE_PL_INTERVAL:
		case F_DATE_PLI:
		case F_TIMESTAMP_MI_INTERVAL:
		case F_TIMESTAMP_PL_INTERVAL:
		case F_TIMESTAMPTZ_MI_INTERVAL:
		case F_TIMESTAMPTZ_PL_INTERVAL:
			return is_literal(lsecond(call.args))
			           ? days_from_now(linitial(call.args)) + days_in(lsecond(call.args))
			           : INFINITY;
		default:
			return INFINITY;
	}
}

/* Reading such a parameter runs its subquery. */
static bool
is_subquery_result(const PlannerInfo *root, const Param *param)
{
	ListCell *cell;

	for (; root != NULL && param->paramkind == PARAM_EXEC; root = root->parent_root)
	{
		foreach (cell, root->init_plans)
		{
			if (list_member_int(lfirst_node(SubPlan, cell)->setParam, param->paramid))
				return true;
		}
	}
	return false;
}

/* As a division by a parameter may, which is harmless once the parameter is seen to be positive. */
static bool
may_fail_by_argument(const GbmScope *scope, Node *node)
{
	GbmCallExpr call;

	return gbm_as_call(node, &call) && call.args != NIL &&
	       gbm_scope_is_constant(scope, llast(call.args)) && !gbm_bound_call_is_harmless(&call);
}

static bool
constant_may_fail(Node *node, void *argument)
{
	const Walk *walk = argument;

	if (node == NULL || IsA(node, Const) || IsA(node, Var) ||
	    days_from_now(node) <= MAX_DAYS_FROM_NOW)
		return false;
	if (IsA(node, Param))
		return is_subquery_result(walk->root, (Param *) node);

	bool only_collects = IsA(node, List) || IsA(node, CaseWhen) || IsA(node, PlaceHolderVar) ||
	                     (IsA(node, ArrayExpr) && !((ArrayExpr *) node)->multidims);

	if (!only_collects &&
	    (!gbm_node_is_harmless(walk->scope, node) || may_fail_by_argument(walk->scope, node)))
		return true;
	return expression_tree_walker(node, constant_may_fail, argument);
}

static bool has_guarded_failure(Node *node, void *argument);

/* A test that is constant guards nothing here, since binding skips the arms that it rules out. */
static bool
case_has_guarded_failure(const CaseExpr *choice, Walk walk)
{
	bool subject_varies = !gbm_scope_is_constant(walk.scope, (Node *) choice->arg);
	ListCell *cell;

	if (has_guarded_failure((Node *) choice->arg, &walk))
		return true;
	foreach (cell, choice->args)
	{
		const CaseWhen *when = lfirst(cell);
		Node *test = subject_varies ? (Node *) when->expr : gbm_case_test(choice, when);

		if (has_guarded_failure(test, &walk))
			return true;
		walk.guarded |= !gbm_scope_is_constant(walk.scope, test);
		if (has_guarded_failure((Node *) when->result, &walk))
			return true;
	}
	return has_guarded_failure((Node *) choice->defresult, &walk);
}

static bool
coalesce_has_guarded_failure(const CoalesceExpr *coalesce, Walk walk)
{
	ListCell *cell;

	foreach (cell, coalesce->args)
	{
		if (has_guarded_failure(lfirst(cell), &walk))
			return true;
		walk.guarded = true;
	}
	return false;
}

/* The test of a CASE with one arm may become a FILTER, which guards even when it is constant. */
static bool
aggregate_has_guarded_failure(const Aggref *aggregate, Walk walk)
{
	if (has_guarded_failure((Node *) aggregate->aggfilter, &walk))
		return true;
	if (aggregate->args == NIL)
		return false;

	Node *value = gbm_strip_relabels((Node *) linitial_node(TargetEntry, aggregate->args)->expr);

	walk.guarded = aggregate->aggfilter != NULL;
	walk.is_lazy = aggregate->aggdistinct == NIL;
	if (has_guarded_failure(value, &walk))
		return true;
	if (!IsA(value, CaseExpr) || list_length(((CaseExpr *) value)->args) != 1)
		return false;
	walk.guarded = true;
	return has_guarded_failure((Node *) linitial_node(CaseWhen, ((CaseExpr *) value)->args)->result,
	                           &walk);
}

static bool
has_guarded_failure(Node *node, void *argument)
{
	Walk *walk = argument;

	if (node == NULL)
		return false;
	if (IsA(node, Aggref))
		return aggregate_has_guarded_failure((Aggref *) node, *walk);
	if (!IsA(node, List) && gbm_scope_is_constant(walk->scope, node))
		return walk->guarded && constant_may_fail(node, walk);
	if (IsA(node, CaseExpr))
		return case_has_guarded_failure((CaseExpr *) node, *walk);
	if (IsA(node, CoalesceExpr))
		return coalesce_has_guarded_failure((CoalesceExpr *) node, *walk);
	return (walk->guarded && !walk->is_lazy && may_fail_by_argument(walk->scope, node)) ||
	       expression_tree_walker(node, has_guarded_failure, walk);
}

bool
gbm_needs_lazy_evaluation(PlannerInfo *root, const RelOptInfo *table, Node *expr)
{
	GbmScope scope = {.varno = (int) table->relid};

	return has_guarded_failure(expr, &(Walk){.root = root, .scope = &scope});
}

bool
gbm_binding_may_fail(PlannerInfo *root, const GbmScope *scope, Node *expr)
{
	return has_guarded_failure(
		expr, &(Walk){.root = root, .scope = scope, .guarded = true, .is_lazy = true});
}

bool
gbm_constant_may_fail(PlannerInfo *root, Node *expr)
{
	return constant_may_fail(expr, &(Walk){.root = root, .scope = &(GbmScope){0}});
}

static bool
has_harmful_node(Node *node, void *scope)
{
	if (node == NULL || IsA(node, Var) ||
	    (!gbm_is_container(node) && gbm_scope_is_constant(scope, node)))
		return false;
	return (!gbm_is_container(node) && !IsA(node, PlaceHolderVar) &&
	        !gbm_node_is_harmless(scope, node)) ||
	       expression_tree_walker(node, has_harmful_node, scope);
}

bool
gbm_may_fail_on_a_row(const RelOptInfo *table, Node *expr)
{
	return has_harmful_node(expr, &(GbmScope){.varno = (int) table->relid});
}
