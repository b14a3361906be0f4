/*
 * matcher.c
 *	  Numbers an aggregation's inputs and accumulators, each only once.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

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

GbmAggregateOutput *
gbm_matcher_add_output(GbmMatcher *matcher, Node *expr)
{
	GbmAggregation *aggregation = &matcher->result->aggregation;

	matcher->result->outputs = lappend(matcher->result->outputs, expr);
	aggregation->outputs =
		with_room_for_one(aggregation->outputs, aggregation->noutputs, sizeof(GbmAggregateOutput));
	return memset(&aggregation->outputs[aggregation->noutputs++], 0, sizeof(GbmAggregateOutput));
}

static int
add_input(GbmMatcher *matcher, Node *expr)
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

GbmSortedInput
gbm_matcher_sorted_input(GbmMatcher *matcher, Node *expr, Oid sort_operator)
{
	return (GbmSortedInput){add_input(matcher, expr), exprType(expr), exprCollation(expr),
	                        sort_operator};
}

int
gbm_matcher_add_accumulator(GbmMatcher *matcher, GbmAccumulatorKind kind, Node *value,
                            Oid sort_operator, List *conditions)
{
	GbmAggregation *aggregation = &matcher->result->aggregation;
	GbmAccumulator accumulator = {kind, {.input = GBM_NO_INPUT}, GBM_NO_INPUT};

	if (value != NULL)
		accumulator.argument = gbm_matcher_sorted_input(matcher, value, sort_operator);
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
