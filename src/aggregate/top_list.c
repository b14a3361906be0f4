/*
 * top_list.c
 *	  Follows the first sort key down to an aggregate or a column, through whatever keeps its order.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "aggregate/scores.h"
#include "aggregate/top_list.h"
#include "query/match/number_type.h"

/* What a function does to the order of its first argument's values. */
typedef enum Effect
{
	LOSES_ORDER,
	MAKES_TIES,
	KEEPS_ORDER
} Effect;

/* DISTINCT is a way to group too. */
static int
count_groupings(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return (query->distinctClause != NIL) + (query->hasAggs || query->groupClause != NIL ||
	                                         query->groupingSets != NIL || root->hasHavingQual);
}

/* Nothing between the groups and the LIMIT may drop rows, add rows or look at other ones. */
static bool
returns_each_row(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return count_groupings(root) < 2 && !query->hasWindowFuncs && !query->hasTargetSRFs &&
	       !contain_volatile_functions((Node *) root->processed_tlist);
}

/* The planner has by now moved into the subquery what it can of the outer query's conditions. */
static bool
reads_only_subquery(const PlannerInfo *outer, const PlannerInfo *root)
{
	int relid;

	if (!bms_get_singleton_member(outer->all_baserels, &relid))
		return false;

	const RelOptInfo *rel = outer->simple_rel_array[relid];

	return rel->rtekind == RTE_SUBQUERY && !outer->simple_rte_array[relid]->inh &&
	       (rel->subroot == NULL || rel->subroot == root) && rel->baserestrictinfo == NIL &&
	       count_groupings(outer) == 0 && returns_each_row(outer);
}

/* It means the same at every level of the statement. */
static bool
is_literal_or_parameter(Node *expr)
{
	expr = strip_implicit_coercions(expr);
	return expr == NULL || IsA(expr, Const) ||
	       (IsA(expr, Param) && ((Param *) expr)->paramkind == PARAM_EXTERN);
}

PlannerInfo *
gbm_find_limit(PlannerInfo *root)
{
	const Query *query = root->parse;
	PlannerInfo *outer = root->parent_root;

	if (!returns_each_row(root))
		return NULL;
	if (query->limitCount != NULL || query->limitOffset != NULL)
		return root;
	return outer != NULL && reads_only_subquery(outer, root) &&
	               is_literal_or_parameter(outer->parse->limitCount) &&
	               is_literal_or_parameter(outer->parse->limitOffset)
	           ? outer
	           : NULL;
}

bool
gbm_wants_best_groups(const PlannerInfo *root)
{
	const PlannerInfo *outer = root->parent_root;

	if (root->parse->limitCount != NULL)
		return root->parse->sortClause != NIL;
	return outer != NULL && reads_only_subquery(outer, root) && outer->parse->sortClause != NIL &&
	       outer->parse->limitCount != NULL;
}

/* NaN unless the expression is a constant number. */
static double
constant_number(const Node *expr)
{
	const Const *number = (const Const *) expr;
	GbmNumberClass class = gbm_number_class(exprType(expr));

	if (!IsA(expr, Const) || number->constisnull || class == GBM_NOT_A_NUMBER ||
	    class == GBM_NUMBER_INTERVAL)
		return NAN;
	return gbm_value_as_score(number->consttype, number->constvalue);
}

static bool
is_count(const Node *expr)
{
	return IsA(expr, Aggref) && (((const Aggref *) expr)->aggfnoid == F_COUNT_ ||
	                             ((const Aggref *) expr)->aggfnoid == F_COUNT_ANY);
}

/* SQL evaluates a sort key for every group, so it must not fail on one that is kept back. */
static Effect
effect_of(Oid function, List *arguments, const GbmTopList *top)
{
	switch (function)
	{
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
			return KEEPS_ORDER;
		case F_INT4_INT8:
			return top->is_descending && is_count(linitial(arguments)) ? KEEPS_ORDER : LOSES_ORDER;
		case F_FLOAT8_INT8:
		case F_NUMERIC_FLOAT8:
		case F_ROUND_FLOAT8:
		case F_ROUND_NUMERIC:
			return MAKES_TIES;
		case F_ROUND_NUMERIC_INT4:
			return IsA(lsecond(arguments), Const) ? MAKES_TIES : LOSES_ORDER;
		case F_INT82DIV:
		case F_INT84DIV:
		case F_INT8DIV:
		case F_NUMERIC_DIV:
			return constant_number(lsecond(arguments)) > 0 ? MAKES_TIES : LOSES_ORDER;
		default:
			return LOSES_ORDER;
	}
}

/* Returns the argument that orders the groups as well as the expression does; else NULL. */
static Node *
look_through(Node *expr, Effect needed, GbmTopList *top)
{
	if (IsA(expr, CoalesceExpr))
	{
		List *choices = ((CoalesceExpr *) expr)->args;

		top->null_is_zero = true;
		return list_length(choices) == 2 && constant_number(lsecond(choices)) == 0
		           ? linitial(choices)
		           : NULL;
	}
	if (!IsA(expr, FuncExpr) && !IsA(expr, OpExpr))
		return NULL;

	bool is_operator = IsA(expr, OpExpr);
	Oid function = is_operator ? get_opcode(((OpExpr *) expr)->opno) : ((FuncExpr *) expr)->funcid;
	List *arguments = is_operator ? ((OpExpr *) expr)->args : ((FuncExpr *) expr)->args;

	return effect_of(function, arguments, top) >= needed ? linitial(arguments) : NULL;
}

bool
gbm_find_top_list(PlannerInfo *root, GbmTopList *top)
{
	PlannerInfo *level = gbm_find_limit(root);

	if (level == NULL || level->parse->sortClause == NIL || level->parse->limitCount == NULL)
		return false;

	const Query *query = level->parse;
	SortGroupClause *first = linitial(query->sortClause);
	Node *expr = get_sortgroupclause_expr(first, level->processed_tlist);
	const TypeCacheEntry *type =
		lookup_type_cache(exprType(expr), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	*top = (GbmTopList){.is_descending = first->sortop == type->gt_opr,
	                    .nulls_first = first->nulls_first,
	                    .limits = list_make1(query->limitCount)};
	if (!top->is_descending && first->sortop != type->lt_opr)
		return false;
	if (query->limitOffset != NULL)
		top->limits = lappend(top->limits, query->limitOffset);

	/* Any of the groups that tie will do, unless the query tells them apart or wants them all. */
	Effect needed =
		list_length(query->sortClause) > 1 || query->limitOption == LIMIT_OPTION_WITH_TIES
			? KEEPS_ORDER
			: MAKES_TIES;

	while (expr != NULL && !IsA(expr, Aggref) && !(level == root && IsA(expr, Var)))
	{
		if (level != root && IsA(expr, Var) && ((Var *) expr)->varattno > 0)
		{
			expr = (Node *) get_tle_by_resno(root->processed_tlist, ((Var *) expr)->varattno)->expr;
			level = root;
		}
		else
			expr = look_through(expr, needed, top);
	}
	top->ranked = expr;
	return expr != NULL;
}
