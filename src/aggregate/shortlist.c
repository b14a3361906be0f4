/*
 * shortlist.c
 *	  Finds the aggregates that the query compares with constants, and the one that it sorts by.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "aggregate/functions.h"
#include "aggregate/shortlist.h"
#include "aggregate/top_list.h"
#include "query/match/laziness.h"
#include "query/match/number_type.h"
#include "scan/pushdown.h"

/* The groups that are taken to be asked for by a LIMIT that is a parameter. */
#define GUESSED_LIMIT 100

static bool
is_float(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID;
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* The output that the expression is, if it can have a score; else -1. */
static int
scored_output(const GbmMatchedAggregation *matched, Node *expr)
{
	for (int i = matched->aggregation.nkeys; i < list_length(matched->outputs); i++)
	{
		const GbmAggregateOutput *output = &matched->aggregation.outputs[i];
		Oid type = output->type;

		if (!equal(list_nth(matched->outputs, i), expr) || output->yields != GBM_YIELDS_AGGREGATE ||
		    gbm_aggregate_score(output) == 0 || output->is_distinct)
			continue;
		if (is_integer(type) || is_float(type) || type == NUMERICOID || type == MONEYOID ||
		    type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID)
			return i;
	}
	return -1;
}

static bool
is_constant(Node *expr)
{
	return !contain_var_clause(expr) && !contain_subplans(expr) &&
	       pull_var_clause(expr, PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS) == NIL &&
	       gbm_expression_is_pushable(expr);
}

/*
 * The bound is evaluated before any group is known to reach it, so it must not fail.  An engine has
 * the rank of a float's extreme, which orders as it does but is not its value.
 */
static bool
add_condition(PlannerInfo *root, GbmMatchedAggregation *matched, Oid opno, Node *aggregate,
              Node *bound)
{
	GbmShortlist *shortlist = &matched->aggregation.shortlist;
	int output = scored_output(matched, aggregate);
	Oid type = exprType(aggregate);
	Oid bound_type = exprType(bound);

	if (output < 0 || !OidIsValid(opno) || !is_constant(bound) ||
	    gbm_constant_may_fail(root, bound) ||
	    shortlist->nconditions == lengthof(shortlist->conditions) ||
	    (is_float(type) &&
	     gbm_aggregate_score(&matched->aggregation.outputs[output]) >= GBM_SCORE_MIN))
		return false;

	int strategy = get_op_opfamily_strategy(
		opno, lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf);

	if (strategy == 0 || (type != bound_type && !(is_integer(type) && is_integer(bound_type)) &&
	                      !(is_float(type) && is_float(bound_type))))
		return false;
	shortlist->conditions[shortlist->nconditions++] =
		(GbmGroupCondition){output, strategy, bound_type};
	matched->shortlist_exprs = lappend(matched->shortlist_exprs, bound);
	return true;
}

static bool
match_condition(PlannerInfo *root, GbmMatchedAggregation *matched, Node *clause)
{
	const OpExpr *call = (const OpExpr *) clause;

	return IsA(clause, OpExpr) && list_length(call->args) == 2 &&
	       (add_condition(root, matched, call->opno, linitial(call->args), lsecond(call->args)) ||
	        add_condition(root, matched, get_commutator(call->opno), lsecond(call->args),
	                      linitial(call->args)));
}

static Oid
min_function(Oid type)
{
	switch (type)
	{
		case INT2OID:
			return F_MIN_INT2;
		case INT4OID:
			return F_MIN_INT4;
		case INT8OID:
			return F_MIN_INT8;
		case DATEOID:
			return F_MIN_DATE;
		case TIMESTAMPOID:
			return F_MIN_TIMESTAMP;
		case TIMESTAMPTZOID:
			return F_MIN_TIMESTAMPTZ;
		default:
			return InvalidOid;
	}
}

/* Only aggregates have scores, but a key's least value in a group is the key.  NULL for no key. */
static Node *
least_of_key(const GbmMatchedAggregation *matched, Node *expr)
{
	Oid type = exprType(expr);
	bool is_key = false;

	for (int key = 0; key < matched->aggregation.nkeys; key++)
		is_key |= equal(list_nth(matched->outputs, key), expr);
	if (!is_key || !OidIsValid(min_function(type)))
		return NULL;

	Aggref *least = makeNode(Aggref);

	least->aggfnoid = min_function(type);
	least->aggtype = least->aggtranstype = type;
	least->aggargtypes = list_make1_oid(type);
	least->args = list_make1(makeTargetEntry(copyObjectImpl(expr), 1, NULL, false));
	least->aggkind = AGGKIND_NORMAL;
	least->aggno = least->aggtransno = least->location = -1;
	return (Node *) least;
}

Node *
gbm_aggregate_for_sort_key(PlannerInfo *root, const RelOptInfo *table,
                           const GbmMatchedAggregation *matched)
{
	GbmTopList top;

	if (!gbm_find_top_list(root, &top) || !IsA(top.ranked, Var) ||
	    ((Var *) top.ranked)->varno != (int) table->relid)
		return NULL;
	return least_of_key(matched, top.ranked);
}

static void
match_limit(PlannerInfo *root, GbmMatchedAggregation *matched)
{
	GbmShortlist *shortlist = &matched->aggregation.shortlist;
	GbmTopList top;

	if (!gbm_find_top_list(root, &top) || !is_constant((Node *) top.limits))
		return;

	int ranked = scored_output(matched, IsA(top.ranked, Var) ? least_of_key(matched, top.ranked)
	                                                         : top.ranked);

	if (ranked < 0 || (top.null_is_zero &&
	                   gbm_aggregate_score(&matched->aggregation.outputs[ranked]) > GBM_SCORE_SUM))
		return;
	shortlist->has_limit = true;
	shortlist->ranked = ranked;
	shortlist->is_descending = top.is_descending;
	shortlist->nulls_first = top.nulls_first;
	shortlist->null_is_zero = top.null_is_zero;
	matched->shortlist_exprs = list_concat(matched->shortlist_exprs, top.limits);
}

void
gbm_match_shortlist(PlannerInfo *root, GbmMatchedAggregation *matched)
{
	bool has_all = true;
	ListCell *cell;

	if (matched->aggregation.nkeys == 0 || contain_volatile_functions((Node *) matched->having))
		return;
	foreach (cell, matched->having)
	{
		if (match_condition(root, matched, lfirst(cell)))
			matched->shortlist_clauses = lappend(matched->shortlist_clauses, lfirst(cell));
		else
			has_all = false;
	}
	if (has_all && matched->aggregation.nsets == 1)
		match_limit(root, matched);
}

static double
guess_count(Node *expr)
{
	const Const *count = (const Const *) expr;

	if (!IsA(expr, Const))
		return GUESSED_LIMIT;
	return count->constisnull ? GBM_MAX_BEST : (double) DatumGetInt64(count->constvalue);
}

/*
 * Most groups may tie for the least count or for a sum of nothing, and where they have about a row
 * each, for the greatest count.
 */
double
gbm_shortlisted_groups(PlannerInfo *root, const GbmMatchedAggregation *matched, double ngroups,
                       double nrows)
{
	const GbmShortlist *shortlist = &matched->aggregation.shortlist;
	double npassing =
		ngroups * clauselist_selectivity(root, matched->shortlist_clauses, 0, JOIN_INNER, NULL);
	double nbest = 0;
	ListCell *cell;

	if (!shortlist->has_limit || (shortlist->null_is_zero && !shortlist->is_descending) ||
	    (gbm_aggregate_score(&matched->aggregation.outputs[shortlist->ranked]) == GBM_SCORE_COUNT &&
	     (!shortlist->is_descending || ngroups > 0.95 * nrows)))
		return npassing;
	for_each_from (cell, matched->shortlist_exprs, shortlist->nconditions)
		nbest += guess_count(lfirst(cell));
	return nbest < GBM_MAX_BEST ? Min(npassing, Max(nbest, 1)) : npassing;
}
