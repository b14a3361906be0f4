/*
 * clause.c
 *	  Matches the boolean structure of a clause.  operator.c matches its operators.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "query/match/clause.h"
#include "query/match/formula.h"
#include "query/match/function.h"
#include "query/match/joined.h"
#include "query/match/operator.h"

typedef struct Matcher
{
	const GbmScope *scope;
	int nleaves;
	Node *unmatched;
} Matcher;

static GbmPredicate *match(Matcher *matcher, Node *clause, int depth);

static GbmPredicate *
match_connective(Matcher *matcher, const BoolExpr *expr, int depth)
{
	List *children = NIL;
	ListCell *cell;

	foreach (cell, expr->args)
	{
		GbmPredicate *child = match(matcher, lfirst(cell), depth + 1);

		if (child == NULL)
			return NULL;
		children = lappend(children, child);
	}
	return gbm_predicate_node(expr->boolop == AND_EXPR  ? GBM_PREDICATE_AND
	                          : expr->boolop == OR_EXPR ? GBM_PREDICATE_OR
	                                                    : GBM_PREDICATE_NOT,
	                          children);
}

static GbmPredicate *
match_boolean_test(Matcher *matcher, const BooleanTest *test, int depth)
{
	int nleaves_before = matcher->nleaves;
	GbmPredicate *argument = match(matcher, (Node *) test->arg, depth + 1);

	if (argument == NULL)
		return NULL;

	GbmPredicate *is_true = gbm_predicate_node(GBM_PREDICATE_IS_TRUE, list_make1(argument));
	GbmPredicate *is_false =
		gbm_predicate_node(GBM_PREDICATE_IS_TRUE, list_make1(gbm_predicate_not(argument)));

	if (test->booltesttype == IS_TRUE || test->booltesttype == IS_NOT_TRUE)
		return test->booltesttype == IS_TRUE ? is_true : gbm_predicate_not(is_true);
	if (test->booltesttype == IS_FALSE || test->booltesttype == IS_NOT_FALSE)
		return test->booltesttype == IS_FALSE ? is_false : gbm_predicate_not(is_false);

	GbmPredicate *is_known = gbm_predicate_node(GBM_PREDICATE_OR, list_make2(is_true, is_false));

	matcher->nleaves += matcher->nleaves - nleaves_before; /* the argument counts twice */
	if (matcher->nleaves > GBM_MAX_PREDICATE_LEAVES)
		return NULL;
	return test->booltesttype == IS_UNKNOWN ? gbm_predicate_not(is_known) : is_known;
}

/* One pair of a row comparison, compared in the same direction.  NULL if no operator does that. */
static Expr *
compare_pair(const RowCompareExpr *rows, int pair, bool or_equal)
{
	Oid family = list_nth_oid(rows->opfamilies, pair);
	int strategy;
	Oid left;
	Oid right;

	get_op_opfamily_properties(list_nth_oid(rows->opnos, pair), family, false, &strategy, &left,
	                           &right);
	if (pair < list_length(rows->opnos) - 1)
		strategy = strategy < BTEqualStrategyNumber
		               ? (or_equal ? BTLessEqualStrategyNumber : BTLessStrategyNumber)
		               : (or_equal ? BTGreaterEqualStrategyNumber : BTGreaterStrategyNumber);

	Oid opno = get_opfamily_member(family, left, right, (int16) strategy);

	if (!OidIsValid(opno))
		return NULL;

	Expr *test = make_opclause(opno, BOOLOID, false, list_nth(rows->largs, pair),
	                           list_nth(rows->rargs, pair), InvalidOid,
	                           list_nth_oid(rows->inputcollids, pair));

	set_opfuncid((OpExpr *) test);
	return test;
}

/*
 * (a, b) < (x, y) is a <= x AND (a < x OR b < y).  That holds with NULLs too: both are NULL if a or
 * x is, and otherwise b and y count only if a equals x.
 */
static GbmPredicate *
match_row_comparison(Matcher *matcher, const RowCompareExpr *rows, int depth)
{
	int last = list_length(rows->opnos) - 1;
	Expr *rest = compare_pair(rows, last, false);

	if (depth + 2 * last > GBM_MAX_PREDICATE_DEPTH)
		return NULL;
	for (int pair = last - 1; pair >= 0; pair--)
	{
		Expr *allows = compare_pair(rows, pair, true);
		Expr *decides = compare_pair(rows, pair, false);

		if (rest == NULL || allows == NULL || decides == NULL)
			return NULL;
		rest = make_andclause(list_make2(allows, make_orclause(list_make2(decides, rest))));
	}
	return match(matcher, (Node *) rest, depth);
}

static GbmPredicate *
match_null_test(const GbmScope *scope, const NullTest *test)
{
	GbmColumnRef ref = GBM_BEFORE_FIRST_COLUMN;
	GbmBucket *bucket = NULL;

	/* A row is NULL when its fields are, which the NULL bitmap does not record. */
	if (test->argisrow)
		return NULL;
	if (!gbm_scope_next_column(scope, (Node *) test->arg, &ref))
	{
		bucket = gbm_bucket_match(scope, (Node *) test->arg);
		if (bucket == NULL)
			return NULL;
		ref = bucket->ref;
	}

	GbmPredicate *leaf = gbm_predicate_leaf(GBM_PREDICATE_IS_NULL, ref, NULL);

	leaf->bucket = bucket;
	return test->nulltesttype == IS_NULL ? leaf : gbm_predicate_not(leaf);
}

static GbmPredicate *
match_leaf(const GbmScope *scope, Node *clause)
{
	GbmColumnRef ref;
	GbmPredicate *predicate;

	if (gbm_scope_find_scalar(scope, clause, &ref))
		predicate = gbm_operator_match(
			scope,
			(Node *) make_opclause(BooleanEqualOperator, BOOLOID, false, (Expr *) clause,
		                           (Expr *) makeBoolConst(true, false), InvalidOid, InvalidOid));
	else if (IsA(clause, NullTest))
		predicate = match_null_test(scope, (NullTest *) clause);
	else
		predicate = gbm_operator_match(scope, clause);

	if (predicate == NULL)
		predicate = gbm_function_match(scope, clause);
	if (predicate == NULL)
		predicate = gbm_joined_match(scope, clause);
	if (predicate == NULL)
		return gbm_formula_match_condition(scope, clause);

	GbmPredicate *leaf = predicate;

	while (leaf->children != NIL)
		leaf = linitial(leaf->children);
	leaf->clause = clause;
	return predicate;
}

static GbmPredicate *
match(Matcher *matcher, Node *clause, int depth)
{
	GbmColumnRef ref;
	bool is_constant = gbm_scope_is_constant(matcher->scope, clause);

	if (depth > GBM_MAX_PREDICATE_DEPTH)
		return NULL;
	if (!is_constant && !gbm_scope_find_scalar(matcher->scope, clause, &ref))
	{
		if (IsA(clause, BoolExpr))
			return match_connective(matcher, (BoolExpr *) clause, depth);
		if (IsA(clause, BooleanTest))
			return match_boolean_test(matcher, (BooleanTest *) clause, depth);
		if (IsA(clause, RowCompareExpr))
			return match_row_comparison(matcher, (RowCompareExpr *) clause, depth);
	}
	if (++matcher->nleaves > GBM_MAX_PREDICATE_LEAVES)
		return NULL;
	if (is_constant)
		return gbm_predicate_leaf(GBM_PREDICATE_CONSTANT, (GbmColumnRef){0, 0}, clause);

	GbmPredicate *leaf = match_leaf(matcher->scope, clause);

	matcher->unmatched = leaf == NULL ? clause : NULL;
	if (leaf != NULL)
		matcher->nleaves += gbm_leaf_weight(leaf) - 1;
	return matcher->nleaves <= GBM_MAX_PREDICATE_LEAVES ? leaf : NULL;
}

GbmPredicate *
gbm_predicate_match(const GbmScope *scope, Node *clause)
{
	Matcher matcher = {.scope = scope};

	return match(&matcher, clause, 1);
}

Node *
gbm_unmatched_part(const GbmScope *scope, Node *clause)
{
	Matcher matcher = {.scope = scope};

	match(&matcher, clause, 1);
	return matcher.unmatched;
}

GbmPredicate *
gbm_predicate_of_clauses(const GbmScope *scope, List *clauses)
{
	List *children = NIL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		GbmPredicate *child = gbm_predicate_match(scope, lfirst(cell));

		if (child == NULL)
			elog(ERROR, "gpubitmap cannot answer a clause that it accepted when planning");
		children = lappend(children, child);
	}
	return gbm_predicate_node(GBM_PREDICATE_AND, children);
}
