/*
 * aggregate_match.c
 *	  Recognises keys, grouping sets and aggregates, also those that hide a FILTER in a CASE.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "parser/parsetree.h"
#include "planner/aggregate_match.h"
#include "planner/pushdown.h"

typedef struct Matcher
{
	PlannerInfo *root;
	RelOptInfo *table;
	List *key_clauses; /* SortGroupClauses */
	GbmMatchedAggregation *result;
	bool overflowed;
} Matcher;

/* An aggregate's argument, with any CASE around it moved into its conditions. */
typedef struct Argument
{
	Node *value;           /* or NULL for count(*) */
	List *conditions;      /* under which the value counts */
	List *zero_conditions; /* under which a sum adds 0 instead, or NIL */
	int zero_scale;
} Argument;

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

static Node *
make_not_true_test(Node *expr)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = (Expr *) expr;
	test->booltesttype = IS_NOT_TRUE;
	test->location = -1;
	return (Node *) test;
}

/* The decimals that a numeric constant shows, or -1 if it is no finite one. */
static int
numeric_constant_scale(const Const *constant)
{
	Numeric number = DatumGetNumeric(constant->constvalue);

	if (numeric_is_nan(number) || numeric_is_inf(number))
		return -1;
	return DatumGetInt32(DirectFunctionCall1(numeric_scale, constant->constvalue));
}

/* Is it a constant whole number?  *scale is 1 for one written as 0.0. */
static bool
is_integer_constant(const Node *expr, int64 *value, int *scale)
{
	const Const *constant = (const Const *) expr;

	if (!IsA(expr, Const) || constant->constisnull)
		return false;
	*scale = constant->consttype == NUMERICOID ? numeric_constant_scale(constant) : 0;
	if (constant->consttype != NUMERICOID)
	{
		*value = constant->consttype == INT2OID   ? DatumGetInt16(constant->constvalue)
		         : constant->consttype == INT4OID ? DatumGetInt32(constant->constvalue)
		                                          : DatumGetInt64(constant->constvalue);
		return true;
	}

	double number =
		DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, constant->constvalue));

	if (*scale < 0 || number < PG_INT32_MIN || number > PG_INT32_MAX)
		return false;
	*value = (int64) number;
	return DatumGetBool(DirectFunctionCall2(numeric_eq, constant->constvalue,
	                                        NumericGetDatum(int64_to_numeric(*value))));
}

/* The integer that a cast to numeric was applied to, or NULL. */
static Node *
integer_before_cast(Node *expr)
{
	const FuncExpr *cast = (FuncExpr *) expr;

	if (IsA(expr, FuncExpr) && (cast->funcid == F_NUMERIC_INT2 || cast->funcid == F_NUMERIC_INT4 ||
	                            cast->funcid == F_NUMERIC_INT8))
		return linitial(cast->args);
	return NULL;
}

/* All the aggregates here ignore NULL, so f(CASE WHEN p THEN x END) is f(x) FILTER (WHERE p). */
static Argument
unwrap_argument(const Aggref *aggregate, bool is_sum)
{
	Argument argument = {.conditions =
	                         aggregate->aggfilter ? list_make1(aggregate->aggfilter) : NIL};

	if (aggregate->args == NIL)
		return argument;
	argument.value = (Node *) linitial_node(TargetEntry, aggregate->args)->expr;

	const CaseExpr *choice = (CaseExpr *) gbm_strip_relabels(argument.value);

	if (!IsA(choice, CaseExpr) || list_length(choice->args) != 1 || !IsA(choice->defresult, Const))
		return argument;

	const CaseWhen *when = linitial(choice->args);
	Node *test = gbm_case_test(choice, when);
	int64 otherwise;

	if (is_sum &&
	    is_integer_constant((Node *) choice->defresult, &otherwise, &argument.zero_scale) &&
	    otherwise == 0)
		argument.zero_conditions =
			lappend(list_copy(argument.conditions), make_not_true_test(test));
	else if (!((Const *) choice->defresult)->constisnull)
		return argument;
	argument.conditions = lappend(argument.conditions, test);
	argument.value = applyRelabelType((Node *) when->result, exprType(argument.value),
	                                  exprTypmod(argument.value), exprCollation(argument.value),
	                                  COERCE_IMPLICIT_CAST, -1, false);
	return argument;
}

static bool
match_count(Matcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	Argument argument = unwrap_argument(aggregate, false);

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
	Argument argument = unwrap_argument(aggregate, !is_average);

	output->kind = is_average ? GBM_OUTPUT_AVERAGE : GBM_OUTPUT_SUM;
	output->zero_scale = argument.zero_scale;

	Node *integer =
		aggregate->aggfnoid == F_SUM_NUMERIC ? integer_before_cast(argument.value) : argument.value;
	int scale;

	if (!is_average && is_integer_constant(argument.value, &output->factor, &scale) && scale == 0)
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

	Argument argument = unwrap_argument(aggregate, false);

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

static GbmMatchedAggregation *
match(Matcher matcher, List *sets, PathTarget *target, List *having)
{
	GbmMatchedAggregation *result = matcher.result = palloc0(sizeof(GbmMatchedAggregation));

	result->target = target;
	result->having = having;
	if (!match_keys(&matcher) || !match_sets(&matcher, sets) ||
	    needs_more((Node *) target->exprs, &matcher) || needs_more((Node *) having, &matcher) ||
	    matcher.overflowed || !gbm_expression_is_pushable((Node *) result->inputs))
		return NULL;
	return result->outputs != NIL ? result : NULL;
}

GbmMatchedAggregation *
gbm_match_grouping(PlannerInfo *root, RelOptInfo *table, PathTarget *target, List *having)
{
	Matcher matcher = {.root = root, .table = table, .key_clauses = root->parse->groupClause};

	return match(matcher, root->parse->groupingSets, target, having);
}

GbmMatchedAggregation *
gbm_match_distinct(PlannerInfo *root, RelOptInfo *table, PathTarget *target)
{
	Matcher matcher = {.root = root, .table = table, .key_clauses = root->parse->distinctClause};

	return root->parse->hasDistinctOn ? NULL : match(matcher, NIL, target, NIL);
}
