/*
 * match.c
 *	  Recognises keys, grouping sets and aggregates.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "port/pg_bitutils.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "parser/parsetree.h"
#include "aggregate/argument.h"
#include "aggregate/match.h"
#include "query/match/laziness.h"
#include "scan/pushdown.h"

typedef struct Matcher
{
	PlannerInfo *root;
	RelOptInfo *table;
	List *key_clauses; /* SortGroupClauses */
	GbmMatchedAggregation *result;
	bool overflowed;
} Matcher;

static int
add_input(Matcher *matcher, Node *expr)
{
	ListCell *cell;

	expr = gbm_without_placeholders(matcher->root, matcher->table, expr);
	foreach (cell, matcher->result->inputs)
	{
		if (equal(lfirst(cell), expr))
			return foreach_current_index(cell);
	}
	matcher->result->inputs = lappend(matcher->result->inputs, expr);
	return list_length(matcher->result->inputs) - 1;
}

static GbmSortedInput
sorted_input(Matcher *matcher, Node *expr, Oid sort_operator)
{
	return (GbmSortedInput){add_input(matcher, expr), exprType(expr), exprCollation(expr),
	                        sort_operator};
}

static int
add_accumulator(Matcher *matcher, GbmAccumulatorKind kind, Node *value, Oid sort_operator,
                List *conditions)
{
	GbmAggregation *aggregation = &matcher->result->aggregation;
	GbmAccumulator accumulator = {kind, {.input = GBM_NO_INPUT}, GBM_NO_INPUT};

	if (value != NULL)
		accumulator.argument = sorted_input(matcher, value, sort_operator);
	if (conditions != NIL)
		accumulator.filter = add_input(matcher, (Node *) make_ands_explicit(conditions));
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (memcmp(&aggregation->accumulators[i], &accumulator, sizeof(accumulator)) == 0)
			return i;
	}
	if (aggregation->naccumulators == GBM_MAX_ACCUMULATORS)
	{
		matcher->overflowed = true;
		return 0;
	}
	aggregation->accumulators[aggregation->naccumulators] = accumulator;
	return aggregation->naccumulators++;
}

static int
add_row_count(Matcher *matcher, List *conditions)
{
	return add_accumulator(matcher, GBM_ACCUMULATE_ROWS, NULL, InvalidOid, conditions);
}

static bool
is_never_null(const Matcher *matcher, Node *expr)
{
	const RangeTblEntry *rte = planner_rt_fetch(matcher->table->relid, matcher->root);

	expr = gbm_strip_relabels(gbm_without_placeholders(matcher->root, matcher->table, expr));
	if (IsA(expr, Const))
		return !((Const *) expr)->constisnull;
	if (!IsA(expr, Var) || ((Var *) expr)->varno != (int) matcher->table->relid)
		return false;
	if (((Var *) expr)->varattno <= 0)
		return true;

	/* A child by plain inheritance may lack its parent's constraint. */
	Relation table = table_open(rte->relid, NoLock);
	bool not_null = (!rte->inh || rte->relkind == RELKIND_PARTITIONED_TABLE) &&
	                gbm_attribute_is_not_null(RelationGetDescr(table), ((Var *) expr)->varattno);

	table_close(table, NoLock);
	return not_null;
}

static Node *
make_not_null_test(Node *expr)
{
	NullTest *test = makeNode(NullTest);

	test->arg = (Expr *) expr;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	return (Node *) test;
}

static bool
match_count(Matcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	GbmArgument argument = gbm_unwrap_argument(aggregate, false);

	output->kind = GBM_OUTPUT_COUNT;
	if (aggregate->aggdistinct != NIL)
	{
		Oid sort_operator = linitial_node(SortGroupClause, aggregate->aggdistinct)->sortop;

		output->source = add_accumulator(matcher, GBM_ACCUMULATE_DISTINCT, argument.value,
		                                 sort_operator, argument.conditions);
		return OidIsValid(sort_operator);
	}
	if (argument.value != NULL && !is_never_null(matcher, argument.value))
		argument.conditions = lappend(argument.conditions, make_not_null_test(argument.value));
	output->source = add_row_count(matcher, argument.conditions);
	return true;
}

static bool
match_sum(Matcher *matcher, const Aggref *aggregate, bool is_average, GbmAggregateOutput *output)
{
	GbmArgument argument = gbm_unwrap_argument(aggregate, !is_average);

	output->kind = is_average ? GBM_OUTPUT_AVERAGE : GBM_OUTPUT_SUM;
	output->zero_scale = argument.zero_scale;

	Node *integer = aggregate->aggfnoid == F_SUM_NUMERIC ? gbm_integer_before_cast(argument.value)
	                                                     : argument.value;
	int scale;

	if (!is_average && gbm_is_integer_constant(argument.value, &output->factor, &scale) &&
	    scale == 0)
		output->source = add_row_count(matcher, argument.conditions);
	else if (integer != NULL)
		output->source =
			add_accumulator(matcher, GBM_ACCUMULATE_SUM, integer, InvalidOid, argument.conditions);
	else
		return false;
	if (argument.zero_conditions != NIL)
		output->zeros = add_row_count(matcher, argument.zero_conditions);
	return aggregate->aggdistinct == NIL;
}

/* An aggregate that has a sort operator promises to return the value that sorts first by it. */
static bool
match_first(Matcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	Oid sort_operator = InvalidOid;
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate->aggfnoid));

	if (HeapTupleIsValid(tuple))
	{
		sort_operator = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;
		ReleaseSysCache(tuple);
	}
	if (!OidIsValid(sort_operator) || list_length(aggregate->args) != 1)
		return false;

	GbmArgument argument = gbm_unwrap_argument(aggregate, false);

	output->kind = GBM_OUTPUT_FIRST;
	output->source = add_accumulator(matcher, GBM_ACCUMULATE_FIRST, argument.value, sort_operator,
	                                 argument.conditions);
	return exprCollation(argument.value) == aggregate->inputcollid;
}

static bool
match_aggregate(Matcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	*output = (GbmAggregateOutput){.type = aggregate->aggtype, .zeros = -1};
	if (aggregate->aggorder != NIL || aggregate->aggkind != AGGKIND_NORMAL)
		return false;
	switch (aggregate->aggfnoid)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
			return match_count(matcher, aggregate, output);
		case F_SUM_INT2:
		case F_SUM_INT4:
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
			return match_sum(matcher, aggregate, false, output);
		case F_AVG_INT2:
		case F_AVG_INT4:
		case F_AVG_INT8:
			return match_sum(matcher, aggregate, true, output);
		default:
			return match_first(matcher, aggregate, output);
	}
}

static int
key_of_reference(const Matcher *matcher, Index reference)
{
	ListCell *cell;

	foreach (cell, matcher->key_clauses)
	{
		if (lfirst_node(SortGroupClause, cell)->tleSortGroupRef == reference)
			return foreach_current_index(cell);
	}
	elog(ERROR, "grouping reference %u is not among the grouped expressions", reference);
}

/* Adds the outputs that an expression needs.  True if it needs something that cannot be one. */
static bool
needs_more(Node *node, void *argument)
{
	Matcher *matcher = argument;
	GbmMatchedAggregation *result = matcher->result;
	ListCell *cell;

	if (node == NULL || list_member(result->outputs, node))
		return false;
	if (IsA(node, Var) || IsA(node, PlaceHolderVar))
		return true;
	if (!IsA(node, Aggref) && !IsA(node, GroupingFunc))
		return expression_tree_walker(node, needs_more, matcher);
	if (result->aggregation.noutputs == GBM_MAX_OUTPUTS)
		return true;

	GbmAggregateOutput *output = &result->aggregation.outputs[result->aggregation.noutputs++];

	result->outputs = lappend(result->outputs, node);
	if (IsA(node, Aggref))
		return !match_aggregate(matcher, (Aggref *) node, output);

	output->kind = GBM_OUTPUT_GROUPING;
	foreach (cell, ((GroupingFunc *) node)->refs)
		output->keys[output->nkeys++] = key_of_reference(matcher, lfirst_int(cell));
	return false;
}

static bool
match_keys(Matcher *matcher)
{
	GbmAggregation *aggregation = &matcher->result->aggregation;
	ListCell *cell;

	if (list_length(matcher->key_clauses) > GBM_MAX_KEYS)
		return false;
	foreach (cell, matcher->key_clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *expr = get_sortgroupclause_expr(clause, matcher->root->processed_tlist);

		/* Outputs are found by their expressions, but grouping sets tell equal keys apart. */
		if (!OidIsValid(clause->sortop) || (matcher->root->parse->groupingSets != NIL &&
		                                    list_member(matcher->result->outputs, expr)))
			return false;
		aggregation->outputs[aggregation->noutputs++] =
			(GbmAggregateOutput){.kind = GBM_OUTPUT_KEY, .source = aggregation->nkeys};
		aggregation->keys[aggregation->nkeys++] =
			sorted_input(matcher, gbm_before_grouping(matcher->root, expr), clause->sortop);
		matcher->result->outputs = lappend(matcher->result->outputs, expr);
	}
	return true;
}

/* By now the planner has expanded grouping sets into lists of references. */
static bool
match_sets(Matcher *matcher, List *sets)
{
	GbmAggregation *aggregation = &matcher->result->aggregation;
	ListCell *set;
	ListCell *member;

	if (list_length(sets) > GBM_MAX_SETS)
		return false;
	if (sets == NIL)
		aggregation->sets[aggregation->nsets++] = (1u << aggregation->nkeys) - 1;
	foreach (set, sets)
	{
		foreach (member, (List *) lfirst(set))
			aggregation->sets[aggregation->nsets] |=
				1u << key_of_reference(matcher, lfirst_int(member));
		aggregation->nsets++;
	}
	for (int i = 0; i < aggregation->nsets; i++)
	{
		if (pg_popcount32(aggregation->sets[i]) > GBM_MAX_SET_KEYS)
			return false;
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

static GbmMatchedAggregation *
match(Matcher matcher, List *sets, PathTarget *target, List *having)
{
	GbmMatchedAggregation *result = matcher.result = palloc0(sizeof(GbmMatchedAggregation));

	result->target = target;
	result->having = having;
	if (!match_keys(&matcher) || !match_sets(&matcher, sets) ||
	    needs_more((Node *) target->exprs, &matcher) || needs_more((Node *) having, &matcher) ||
	    matcher.overflowed || !gbm_expression_is_pushable((Node *) result->inputs) ||
	    gbm_needs_lazy_evaluation(matcher.root, matcher.table, (Node *) result->outputs))
		return NULL;
	return result->outputs != NIL ? result : NULL;
}

GbmMatchedAggregation *
gbm_match_grouping(PlannerInfo *root, RelOptInfo *table, PathTarget *target, List *having)
{
	Matcher matcher = {.root = root, .table = table, .key_clauses = root->parse->groupClause};

	if (root->parse->groupingSets != NIL && order_is_left_to_chance(root))
		return NULL;
	return match(matcher, root->parse->groupingSets, target, having);
}

GbmMatchedAggregation *
gbm_match_distinct(PlannerInfo *root, RelOptInfo *table, PathTarget *target)
{
	Matcher matcher = {.root = root, .table = table, .key_clauses = root->parse->distinctClause};

	return root->parse->hasDistinctOn ? NULL : match(matcher, NIL, target, NIL);
}
