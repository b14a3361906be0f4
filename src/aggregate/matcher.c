/*
 * matcher.c
 *	  Numbers an aggregation's inputs and accumulators, each only once.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"

#include "compat.h"
#include "aggregate/accumulator.h"
#include "aggregate/matcher.h"
#include "scan/pushdown.h"

/* An array doubles whenever its length reaches a power of two. */
static void *
with_room_for_one(void *items, int count, Size item_bytes)
{
	if (count == 0)
		return palloc(item_bytes);
	return (count & (count - 1)) == 0 ? repalloc(items, 2 * item_bytes * count) : items;
}

/* A query's many aggregates mostly differ in their columns and constants. */
static bool
add_to_hash(Node *node, void *argument)
{
	uint32 *hash = argument;
	const Const *constant = (const Const *) node;

	if (node == NULL)
		return false;
	*hash = hash_combine(*hash, IsA(node, Var)     ? (uint32) ((Var *) node)->varattno
	                            : IsA(node, Param) ? (uint32) ((Param *) node)->paramid
	                                               : nodeTag(node));
	if (IsA(node, Const) && !constant->constisnull)
		*hash = hash_combine(*hash, datum_image_hash(constant->constvalue, constant->constbyval,
		                                             constant->constlen));

	/* Placeholders are equal whatever they hold. */
	return !IsA(node, PlaceHolderVar) && expression_tree_walker(node, add_to_hash, hash);
}

static List **
bucket_of(GbmExprIndex *index, Node *expr)
{
	uint32 hash = 0;

	add_to_hash(expr, &hash);
	return &index->buckets[murmurhash32(hash) % GBM_EXPR_BUCKETS];
}

/* The expression's place in the list, or -1. */
static int
find_expr(GbmExprIndex *index, List *exprs, Node *expr)
{
	const List *places = *bucket_of(index, expr);
	ListCell *cell;

	foreach (cell, places)
	{
		if (equal(list_nth(exprs, lfirst_int(cell)), expr))
			return lfirst_int(cell);
	}
	return -1;
}

static int
append_expr(GbmExprIndex *index, List **exprs, Node *expr)
{
	List **places = bucket_of(index, expr);

	*places = lappend_int(*places, list_length(*exprs));
	*exprs = lappend(*exprs, expr);
	return llast_int(*places);
}

bool
gbm_matcher_has_output(GbmMatcher *matcher, Node *expr)
{
	return find_expr(&matcher->outputs, matcher->result->outputs, expr) >= 0;
}

GbmAggregateOutput *
gbm_matcher_add_output(GbmMatcher *matcher, Node *expr)
{
	GbmAggregation *aggregation = &matcher->result->aggregation;

	append_expr(&matcher->outputs, &matcher->result->outputs, expr);
	aggregation->outputs =
		with_room_for_one(aggregation->outputs, aggregation->noutputs, sizeof(GbmAggregateOutput));
	return memset(&aggregation->outputs[aggregation->noutputs++], 0, sizeof(GbmAggregateOutput));
}

static int
add_input(GbmMatcher *matcher, Node *expr)
{
	expr = gbm_without_placeholders(matcher->root, matcher->table, expr);
	expr = gbm_before_outer_joins(matcher->root, expr);

	int place = find_expr(&matcher->inputs, matcher->result->inputs, expr);

	return place >= 0 ? place : append_expr(&matcher->inputs, &matcher->result->inputs, expr);
}

GbmSortedInput
gbm_matcher_sorted_input(GbmMatcher *matcher, Node *expr, Oid sort_operator)
{
	return (GbmSortedInput){add_input(matcher, expr), exprType(expr), exprCollation(expr),
	                        sort_operator};
}

/* AND goes on after a NULL, but a later condition may fail on rows that an earlier one rejects. */
static Expr *
make_filter(List *conditions)
{
	List *tests = list_copy(conditions);

	for (int i = 0; i < list_length(tests) - 1; i++)
	{
		BooleanTest *test = makeNode(BooleanTest);

		test->arg = list_nth(tests, i);
		test->booltesttype = IS_TRUE;
		test->location = -1;
		lfirst(list_nth_cell(tests, i)) = test;
	}
	return make_ands_explicit(tests);
}

/* A scan computes every input for each row that it returns, whatever the FILTER says. */
static Node *
make_guarded(Expr *filter, Node *value)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = filter;
	when->result = (Expr *) value;
	when->location = choice->location = -1;
	choice->casetype = exprType(value);
	choice->casecollid = exprCollation(value);
	choice->args = list_make1(when);
	choice->defresult =
		(Expr *) makeNullConst(choice->casetype, exprTypmod(value), choice->casecollid);
	return (Node *) choice;
}

/* A list of values also counts them, so one accumulator does for both. */
static bool
can_share(const GbmAccumulator *a, const GbmAccumulator *b)
{
	return (a->kind == b->kind || (gbm_asks(a, GBM_ASKS_AXIS) && gbm_asks(b, GBM_ASKS_AXIS))) &&
	       a->filter == b->filter && a->is_guarded == b->is_guarded &&
	       memcmp(&a->argument, &b->argument, sizeof(GbmSortedInput)) == 0;
}

static int
most_measures(const GbmAccumulator *accumulator)
{
	if (gbm_number_class(accumulator->argument.type) == GBM_NUMBER_INTEGER &&
	    accumulator->kind == GBM_ACCUMULATE_SUM)
		return 1;
	return gbm_type_of(accumulator)->most_measures;
}

/* A new accumulator joins the latest ones with its FILTER, if their task surely has room. */
static int
choose_leader(const GbmAggregation *aggregation, const GbmAccumulator *new)
{
	uint32 nmeasures = most_measures(new);

	for (int i = aggregation->naccumulators - 1; i >= 0; i--)
	{
		const GbmAccumulator *other = &aggregation->accumulators[i];

		if (other->filter != new->filter || !gbm_asks(other, GBM_ASKS_MEASURE))
			continue;
		nmeasures += most_measures(other);
		if (other->leader == i)
			return nmeasures <= GBM_MAX_MEASURES ? i : aggregation->naccumulators;
	}
	return aggregation->naccumulators;
}

int
gbm_matcher_add_accumulator(GbmMatcher *matcher, GbmAccumulatorKind kind, Node *value,
                            Oid sort_operator, List *conditions)
{
	GbmAggregation *aggregation = &matcher->result->aggregation;
	GbmAccumulator accumulator = {
		.kind = kind, .argument.input = GBM_NO_INPUT, .filter = GBM_NO_INPUT};
	Expr *filter = conditions != NIL ? make_filter(conditions) : NULL;

	accumulator.is_guarded = filter != NULL && value != NULL && kind != GBM_ACCUMULATE_DISTINCT &&
	                         !IsA(gbm_strip_relabels(value), Var);
	if (value != NULL)
		accumulator.argument = gbm_matcher_sorted_input(
			matcher, accumulator.is_guarded ? make_guarded(filter, value) : value, sort_operator);
	if (filter != NULL)
		accumulator.filter = add_input(matcher, (Node *) filter);
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (!can_share(&aggregation->accumulators[i], &accumulator))
			continue;
		if (kind == GBM_ACCUMULATE_VALUES)
			aggregation->accumulators[i].kind = kind;
		return i;
	}
	if (aggregation->naccumulators == GBM_MAX_ACCUMULATORS)
	{
		matcher->overflowed = true;
		return 0;
	}
	accumulator.leader = choose_leader(aggregation, &accumulator);
	aggregation->accumulators = with_room_for_one(aggregation->accumulators,
	                                              aggregation->naccumulators, sizeof(accumulator));
	aggregation->accumulators[aggregation->naccumulators] = accumulator;
	return aggregation->naccumulators++;
}

int
gbm_matcher_add_row_count(GbmMatcher *matcher, List *conditions)
{
	return gbm_matcher_add_accumulator(matcher, GBM_ACCUMULATE_ROWS, NULL, InvalidOid, conditions);
}
