/*
 * repeats.c
 *	  Bounds how far the estimate of a nested loop's outer rows may be too low.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/joininfo.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "scan/repeats.h"

/* Nothing bounds the rows of a subquery or function.  It is taken to return at most this many. */
#define UNKNOWN_ROWS 1000.0
#define UNKNOWN_ROWS_PER_ESTIMATED 10.0

static bool
has_statistics(PlannerInfo *root, const RelOptInfo *rel, Node *expr)
{
	VariableStatData data;

	examine_variable(root, expr, (int) rel->relid, &data);

	bool found = HeapTupleIsValid(data.statsTuple) || data.isunique;

	ReleaseVariableStats(data);
	return found;
}

static bool
has_known_value(PlannerInfo *root, Node *expr)
{
	Node *value = estimate_expression_value(root, expr);

	return IsA(value, Const) || IsA(value, ArrayExpr);
}

/* The estimate for = holds for any one value, but those for a range or a list need the values. */
static bool
comparison_is_reliable(PlannerInfo *root, const RelOptInfo *rel, Oid operator, Node * column,
                       Node *value, bool is_list)
{
	Oid estimator = get_oprrest(operator);

	if (estimator != F_EQSEL && estimator != F_SCALARLTSEL && estimator != F_SCALARLESEL &&
	    estimator != F_SCALARGTSEL && estimator != F_SCALARGESEL)
		return false;
	return has_statistics(root, rel, column) && !contain_var_clause(value) &&
	       ((estimator == F_EQSEL && !is_list) || has_known_value(root, value));
}

/* Does the clause's selectivity come from statistics, rather than from a guess? */
static bool
is_reliable(PlannerInfo *root, const RelOptInfo *rel, Node *clause)
{
	ListCell *cell;

	check_stack_depth();
	if (is_orclause(clause) || is_notclause(clause))
	{
		foreach (cell, ((BoolExpr *) clause)->args)
		{
			if (!is_reliable(root, rel, lfirst(cell)))
				return false;
		}
		return true;
	}
	if (IsA(clause, ScalarArrayOpExpr))
	{
		const ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;

		return comparison_is_reliable(root, rel, any->opno, linitial(any->args), lsecond(any->args),
		                              true);
	}
	if (is_opclause(clause) && get_rightop(clause) != NULL)
	{
		Oid operator=((OpExpr *) clause)->opno;

		return comparison_is_reliable(root, rel, operator, get_leftop(clause), get_rightop(clause),
		                              false) ||
		       comparison_is_reliable(root, rel, operator, get_rightop(clause), get_leftop(clause),
		                              false);
	}
	return has_statistics(root, rel,
	                      IsA(clause, NullTest) ? (Node *) ((NullTest *) clause)->arg : clause);
}

/* Columns may depend on each other, so only the clauses on the most selective one are counted. */
static Selectivity
greatest_selectivity(PlannerInfo *root, const RelOptInfo *rel)
{
	List *reliable = NIL;
	List *columns = NIL;
	Selectivity least = 1;
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
	{
		Node *clause = (Node *) lfirst_node(RestrictInfo, cell)->clause;
		Bitmapset *its_columns = NULL;

		if (!is_reliable(root, rel, clause))
			continue;
		pull_varattnos(clause, rel->relid, &its_columns);
		reliable = lappend(reliable, lfirst(cell));
		columns = lappend(columns, its_columns);
	}
	foreach (cell, columns)
	{
		List *clauses = NIL;

		for (int i = 0; i < list_length(reliable); i++)
		{
			if (bms_equal(list_nth(columns, i), lfirst(cell)))
				clauses = lappend(clauses, list_nth(reliable, i));
		}

		Selectivity selectivity = clauselist_selectivity(root, clauses, 0, JOIN_INNER, NULL);

		least = Min(least, selectivity);
	}
	return least;
}

/* As for unnest() of a literal array: the function's support routine counts its rows. */
static bool
function_counts_rows(PlannerInfo *root, const RangeTblEntry *rte)
{
	const Node *call = linitial_node(RangeTblFunction, rte->functions)->funcexpr;
	ListCell *cell;

	if (list_length(rte->functions) > 1 || !IsA(call, FuncExpr) ||
	    !OidIsValid(get_func_support(((const FuncExpr *) call)->funcid)))
		return false;
	foreach (cell, ((const FuncExpr *) call)->args)
	{
		if (!has_known_value(root, lfirst(cell)))
			return false;
	}
	return true;
}

static double
rows_before_clauses(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	const Node *limit = rte->rtekind == RTE_SUBQUERY ? rte->subquery->limitCount : NULL;

	/* Before PostgreSQL 18, a table with partitions keeps only the count after its clauses. */
	if (rte->inh)
		return rel->rows /
		       Max(1e-9, clauselist_selectivity(root, rel->baserestrictinfo, 0, JOIN_INNER, NULL));
	if (rte->rtekind == RTE_RELATION || rte->rtekind == RTE_VALUES || rte->rtekind == RTE_RESULT ||
	    (rte->rtekind == RTE_FUNCTION && function_counts_rows(root, rte)))
		return rel->tuples;

	double nrows = Max(UNKNOWN_ROWS, rel->tuples * UNKNOWN_ROWS_PER_ESTIMATED);

	limit = limit != NULL ? estimate_expression_value(root, (Node *) limit) : NULL;
	if (limit != NULL && IsA(limit, Const) && !((const Const *) limit)->constisnull)
		return Min(nrows, (double) DatumGetInt64(((const Const *) limit)->constvalue));
	return nrows;
}

static double
most_rows(PlannerInfo *root, const RelOptInfo *rel)
{
	double nrows = rows_before_clauses(root, rel) * greatest_selectivity(root, rel);

	return Max(1, Max(nrows, rel->rows));
}

/* The tables, subqueries and functions among the relids, which may also name outer joins. */
static List *
base_rels(PlannerInfo *root, Relids relids)
{
	List *rels = NIL;

	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
	{
		if (relid < root->simple_rel_array_size && root->simple_rel_array[relid] != NULL)
			rels = lappend(rels, root->simple_rel_array[relid]);
	}
	return rels;
}

double
gbm_underestimate(PlannerInfo *root, const RelOptInfo *rel)
{
	double factor = 1;
	ListCell *cell;

	foreach (cell, base_rels(root, rel->relids))
		factor *= most_rows(root, lfirst(cell)) / Max(1, ((RelOptInfo *) lfirst(cell))->rows);
	return factor;
}

double
gbm_expected_loops(PlannerInfo *root, const ParamPathInfo *parameters)
{
	double count = 0;
	ListCell *cell;

	foreach (cell, parameters != NULL ? base_rels(root, parameters->ppi_req_outer) : NIL)
	{
		const RelOptInfo *outer = lfirst(cell);

		if (outer->rows > 0 && (count == 0 || outer->rows < count))
			count = outer->rows;
	}
	return Max(1, count);
}

/*
 * How many times more outer rows there may be than are expected.  The outer side holds the tables
 * that give the parameters, and perhaps any that join with them, and their errors multiply.
 */
static double
greatest_underestimate(PlannerInfo *root, const RelOptInfo *inner, const ParamPathInfo *parameters)
{
	Relids own = IS_OTHER_REL(inner) ? inner->top_parent_relids : inner->relids;
	List *outer = base_rels(root, parameters->ppi_req_outer);
	List *others = base_rels(root, bms_difference(root->all_baserels, own));
	int ngiving = list_length(outer);
	double most_given = 1;
	double factor = 1;
	ListCell *cell;

	for (int i = 0; i < list_length(outer); i++)
	{
		RelOptInfo *rel = list_nth(outer, i);
		double nrows = most_rows(root, rel);

		factor *= nrows / Max(1, rel->rows);
		most_given *= i < ngiving ? nrows : 1;
		foreach (cell, others)
		{
			if (have_relevant_joinclause(root, rel, lfirst(cell)))
				outer = list_append_unique_ptr(outer, lfirst(cell));
		}
	}
	return Min(factor, most_given);
}

/* Without a clause to hash or merge by, any other plan repeats a scan as often. */
static bool
can_join_otherwise(const ParamPathInfo *parameters)
{
	ListCell *cell;

	foreach (cell, parameters->ppi_clauses)
	{
		const RestrictInfo *clause = lfirst(cell);

		if (OidIsValid(clause->hashjoinoperator) || clause->mergeopfamilies != NIL)
			return true;
	}
	return false;
}

double
gbm_repeat_factor(PlannerInfo *root, RelOptInfo *rel, const ParamPathInfo *parameters,
                  const GbmCost *cost)
{
	Cost work = cost->setup + cost->shared;

	if (parameters == NULL || !can_join_otherwise(parameters) || work <= 0)
		return 1;

	double factor = greatest_underestimate(root, rel, parameters);
	double nloops = gbm_expected_loops(root, parameters) * factor;
	Cost handicap = gbm_cost_handicap(rel, work * nloops, cost->disk * nloops) / nloops;

	return factor * (1 + handicap / (work + cost->disk));
}
