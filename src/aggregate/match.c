/*
 * match.c
 *	  Recognises keys and grouping sets, and finds the aggregates that a query needs.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/tlist.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#include "compat.h"
#include "aggregate/facet.h"
#include "aggregate/functions.h"
#include "aggregate/match.h"
#include "aggregate/shortlist.h"
#include "query/match/laziness.h"
#include "query/match/reasons.h"
#include "scan/pushdown.h"

/* Always false, so that a caller can return it. */
static bool
decline(const GbmMatcher *matcher, GbmReasonCode code, void *subject)
{
	gbm_decline(matcher->root, matcher->table, NULL, code, subject);
	return false;
}

static int
key_of_reference(const GbmMatcher *matcher, Index reference)
{
	ListCell *cell;

	foreach (cell, matcher->key_clauses)
	{
		if (lfirst_node(SortGroupClause, cell)->tleSortGroupRef == reference)
			return foreach_current_index(cell);
	}
	elog(ERROR, "grouping reference %u is not among the grouped expressions", reference);
}

static bool
match_aggregate(GbmMatcher *matcher, Aggref *aggregate, GbmAggregateOutput *output)
{
	if (!gbm_aggregate_match(matcher, aggregate, output))
		return decline(matcher, GBM_REASON_UNSERVED_AGGREGATE, aggregate);
	if (matcher->overflowed)
		return decline(matcher, GBM_REASON_TOO_LARGE, NULL);
	return true;
}

static bool
is_key(const GbmMatcher *matcher, const Node *node)
{
	for (int key = 0; key < matcher->result->aggregation.nkeys; key++)
	{
		if (equal(list_nth(matcher->result->outputs, key), node))
			return true;
	}
	return false;
}

/* Adds the outputs that an expression needs.  True if it needs something that cannot be one. */
static bool
needs_more(Node *node, void *argument)
{
	GbmMatcher *matcher = argument;
	GbmMatchedAggregation *result = matcher->result;
	ListCell *cell;

	if (node == NULL || is_key(matcher, node))
		return false;
	if (IsA(node, Var) || IsA(node, PlaceHolderVar))
		return !decline(matcher, GBM_REASON_NOT_GROUPED, node);
	if (!IsA(node, Aggref) && !IsA(node, GroupingFunc))
		return expression_tree_walker(node, needs_more, matcher);
	if (gbm_matcher_has_output(matcher, node))
		return false;
	if (result->aggregation.noutputs == GBM_MAX_OUTPUTS)
		return !decline(matcher, GBM_REASON_TOO_LARGE, NULL);

	GbmAggregateOutput *output = gbm_matcher_add_output(matcher, node);

	if (IsA(node, Aggref))
		return !match_aggregate(matcher, (Aggref *) node, output) ||
		       needs_more((Node *) ((Aggref *) node)->aggdirectargs, matcher);

	output->yields = GBM_YIELDS_GROUPING;
	foreach (cell, ((GroupingFunc *) node)->refs)
		output->keys[output->nkeys++] = key_of_reference(matcher, lfirst_int(cell));
	return false;
}

/*
 * The plan finds our outputs by their expressions.  So it cannot tell two equal keys apart, nor a
 * constant key from the constant, as it must where a grouping set makes one of them NULL.
 */
static bool
can_be_nulled(const GbmMatcher *matcher, Node *key)
{
	return !is_key(matcher, key) && contain_var_clause(key);
}

static bool
match_keys(GbmMatcher *matcher)
{
	GbmAggregation *aggregation = &matcher->result->aggregation;
	ListCell *cell;

	if (list_length(matcher->key_clauses) > GBM_MAX_KEYS)
		return decline(matcher, GBM_REASON_TOO_LARGE, NULL);
	foreach (cell, matcher->key_clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *expr = get_sortgroupclause_expr(clause, matcher->root->processed_tlist);

		if (!OidIsValid(clause->sortop) ||
		    (matcher->root->parse->groupingSets != NIL && !can_be_nulled(matcher, expr)))
			return decline(matcher, GBM_REASON_UNSERVED_KEY, expr);
		*gbm_matcher_add_output(matcher, expr) =
			(GbmAggregateOutput){.yields = GBM_YIELDS_KEY, .source = aggregation->nkeys};
		expr = gbm_before_grouping(matcher->root, expr);
		if (!gbm_facet_match_key(matcher, expr, clause->sortop))
			aggregation->keys[aggregation->nkeys++] =
				gbm_matcher_sorted_input(matcher, expr, clause->sortop);
	}
	return true;
}

/* A column of a dimension that is a table, and whose unique indexes cover all of its rows. */
static bool
is_of_dimension(const GbmMatcher *matcher, const Node *node)
{
	const Var *column = (const Var *) node;

	if (!IsA(node, Var) || column->varattno <= 0 || column->varno == (int) matcher->table->relid)
		return false;

	const RangeTblEntry *entry = planner_rt_fetch(column->varno, matcher->root);

	return entry->rtekind == RTE_RELATION &&
	       (!entry->inh || entry->relkind == RELKIND_PARTITIONED_TABLE);
}

static Oid
table_of(const GbmMatcher *matcher, const Var *column)
{
	return planner_rt_fetch(column->varno, matcher->root)->relid;
}

/* A column may also be left over from a grouped expression that the planner has rewritten. */
static bool
depends_on_keys(const GbmMatcher *matcher, const Var *column)
{
	List *constraints = NIL;

	return check_functional_grouping(table_of(matcher, column), column->varno, 0,
	                                 matcher->result->outputs, &constraints);
}

static bool
is_unique(const GbmMatcher *matcher, const Var *column)
{
	if (!has_unique_index(find_base_rel(matcher->root, column->varno), column->varattno))
		return false;

	Relation table = table_open(table_of(matcher, column), NoLock);
	bool has_no_nulls = TupleDescAttr(RelationGetDescr(table), column->varattno - 1)->attnotnull;

	table_close(table, NoLock);
	return has_no_nulls;
}

/*
 * SQL lets a query use a column that it does not group by if it groups by that table's primary key.
 * As a further key, the column then divides no group.
 */
static bool
add_dependent_keys(Node *node, void *argument)
{
	GbmMatcher *matcher = argument;
	GbmAggregation *aggregation = &matcher->result->aggregation;
	Oid sort_operator;

	if (node == NULL || IsA(node, Aggref) || IsA(node, PlaceHolderVar) || is_key(matcher, node))
		return false;
	if (!is_of_dimension(matcher, node) || !depends_on_keys(matcher, (Var *) node))
		return expression_tree_walker(node, add_dependent_keys, matcher);
	get_sort_group_operators(exprType(node), false, false, false, &sort_operator, NULL, NULL, NULL);
	if (aggregation->nkeys == GBM_MAX_KEYS)
		return !decline(matcher, GBM_REASON_TOO_LARGE, NULL);
	if (!OidIsValid(sort_operator))
		return !decline(matcher, GBM_REASON_UNSERVED_KEY, node);
	*gbm_matcher_add_output(matcher, node) =
		(GbmAggregateOutput){.yields = GBM_YIELDS_KEY, .source = aggregation->nkeys};
	aggregation->keys[aggregation->nkeys++] =
		gbm_matcher_sorted_input(matcher, node, sort_operator);
	return false;
}

/* The first key that is a unique column of the same dimension as this one, or -1. */
static int
find_leader(const GbmMatcher *matcher, int key)
{
	List *keys = matcher->result->outputs;
	const Var *column = list_nth(keys, key);

	if (matcher->root->parse->groupingSets != NIL || !is_of_dimension(matcher, (Node *) column))
		return -1;
	for (int i = 0; i < matcher->result->aggregation.nkeys; i++)
	{
		const Var *other = list_nth(keys, i);

		if (is_of_dimension(matcher, (Node *) other) && other->varno == column->varno &&
		    is_unique(matcher, other))
			return other->varattno != column->varattno ? i : -1;
	}
	return -1;
}

static bool
match_dependent_keys(GbmMatcher *matcher)
{
	GbmMatchedAggregation *result = matcher->result;
	const Query *query = matcher->root->parse;

	if (matcher->key_clauses == query->groupClause && query->groupingSets == NIL &&
	    add_dependent_keys((Node *) list_make2(result->target->exprs, result->having), matcher))
		return false;
	for (int key = 0; key < result->aggregation.nkeys; key++)
		result->aggregation.leaders[key] = find_leader(matcher, key);
	return true;
}

/* By now the planner has expanded grouping sets into lists of references. */
static bool
match_sets(GbmMatcher *matcher, List *sets)
{
	GbmAggregation *aggregation = &matcher->result->aggregation;
	ListCell *set;
	ListCell *member;

	if (list_length(sets) > GBM_MAX_SETS)
		return decline(matcher, GBM_REASON_TOO_LARGE, NULL);
	if (sets == NIL)
		aggregation->sets[aggregation->nsets++] = (1u << aggregation->nkeys) - 1;
	foreach (set, sets)
	{
		foreach (member, (List *) lfirst(set))
			aggregation->sets[aggregation->nsets] |=
				1u << key_of_reference(matcher, lfirst_int(member));
		aggregation->nsets++;
	}
	return true;
}

static bool
drops_sort_key(PlannerInfo *root, List *clauses)
{
	return grouping_is_sortable(clauses) &&
	       list_length(make_pathkeys_for_sortclauses(root, clauses, root->processed_tlist)) <
	           list_length(clauses);
}

/*
 * Before version 18, the planner does not sort by a key that WHERE fixes to one value, although a
 * grouping set also makes it NULL.  The query's order is then whatever the aggregation returns, so
 * PostgreSQL's own must compute it.
 */
static bool
order_is_left_to_chance(PlannerInfo *root)
{
	const Query *query = root->parse;
	ListCell *cell;

	foreach (cell, query->windowClause)
	{
		const WindowClause *window = lfirst(cell);

		if (drops_sort_key(root, window->partitionClause) ||
		    drops_sort_key(root, window->orderClause))
			return true;
	}
	return drops_sort_key(root, query->sortClause) || drops_sort_key(root, query->distinctClause);
}

/* May the inputs be evaluated on the index's values, and whether or not a row reaches them? */
static bool
may_evaluate_early(const GbmMatcher *matcher)
{
	ListCell *cell;

	foreach (cell, matcher->result->inputs)
	{
		if (!gbm_expression_is_pushable(lfirst(cell)))
			return decline(matcher, GBM_REASON_NOT_STABLE, lfirst(cell));
	}
	foreach (cell, matcher->result->outputs)
	{
		if (!IsA(lfirst(cell), Aggref))
			continue;

		Node *fraction = (Node *) lfirst_node(Aggref, cell)->aggdirectargs;

		if (!gbm_expression_is_pushable(fraction))
			return decline(matcher, GBM_REASON_NOT_STABLE, lfirst(cell));
		if (gbm_needs_lazy_evaluation(matcher->root, matcher->table, lfirst(cell)))
			return decline(matcher, GBM_REASON_MAY_FAIL, lfirst(cell));
	}
	return true;
}

static GbmMatchedAggregation *
match(GbmMatcher matcher, List *sets, PathTarget *target, List *having, Node *unasked)
{
	GbmMatchedAggregation *result = matcher.result = palloc0(sizeof(GbmMatchedAggregation));

	result->aggregation.element_key = -1;
	result->target = target;
	result->having = having;
	if (!match_keys(&matcher) || !match_dependent_keys(&matcher) || !match_sets(&matcher, sets) ||
	    needs_more((Node *) target->exprs, &matcher) || needs_more((Node *) having, &matcher) ||
	    needs_more(unasked, &matcher) || !may_evaluate_early(&matcher) ||
	    !gbm_facet_complete(&matcher))
		return NULL;
	return result->outputs != NIL ? result : NULL;
}

GbmMatchedAggregation *
gbm_match_grouping(PlannerInfo *root, RelOptInfo *table, PathTarget *target, List *having)
{
	GbmMatcher matcher = {.root = root, .table = table, .key_clauses = root->parse->groupClause};

	if (root->parse->groupingSets != NIL && order_is_left_to_chance(root))
	{
		decline(&matcher, GBM_REASON_UNSORTED_SETS, NULL);
		return NULL;
	}

	GbmMatchedAggregation *matched =
		match(matcher, root->parse->groupingSets, target, having, NULL);

	if (matched != NULL)
		gbm_match_shortlist(root, matched);
	return matched;
}

GbmMatchedAggregation *
gbm_match_distinct(PlannerInfo *root, RelOptInfo *table, PathTarget *target)
{
	GbmMatcher matcher = {.root = root, .table = table, .key_clauses = root->parse->distinctClause};

	return root->parse->hasDistinctOn ? NULL : match(matcher, NIL, target, NIL, NULL);
}

GbmMatchedAggregation
gbm_match_for_tally(PlannerInfo *root, RelOptInfo *table, const GbmMatchedAggregation *matched)
{
	const Query *query = root->parse;
	Node *ranked =
		query->groupingSets == NIL ? gbm_aggregate_for_sort_key(root, table, matched) : NULL;
	GbmMatcher matcher = {.root = root,
	                      .table = table,
	                      .key_clauses = query->groupClause != NIL ? query->groupClause
	                                                               : query->distinctClause};
	GbmMatchedAggregation *extended =
		ranked != NULL ? match(matcher, NIL, matched->target, matched->having, ranked) : NULL;

	if (extended == NULL)
		return *matched;
	gbm_match_shortlist(root, extended);
	Assert(equal(extended->inputs, matched->inputs));
	return extended->aggregation.shortlist.has_limit ? *extended : *matched;
}
