/*
 * input_path.c
 *	  Finds the indexes that can drive an aggregation, and makes paths of the cheapest.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"

#include "aggregate/input_path.h"
#include "aggregate/tally_cost.h"
#include "query/match/reasons.h"
#include "scan/path.h"

/* Returns the first input that the driver cannot serve, or NULL. */
static Node *
match_driver(GbmInputEstimate *estimate, const GbmScope *driver, List *inputs)
{
	const GbmAggregation *aggregation = estimate->aggregation;
	Node *unserved = gbm_axes_match(driver, aggregation, inputs, estimate->axes);

	if (unserved != NULL)
		return unserved;
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		const GbmAccumulator *accumulator = &aggregation->accumulators[i];
		int input = accumulator->argument.input;

		if (gbm_asks(accumulator, GBM_ASKS_MEASURE) &&
		    !gbm_measure_match(driver, accumulator, list_nth(inputs, input),
		                       aggregation->is_tallied, &estimate->measures[i]))
			return list_nth(inputs, input);
	}
	return NULL;
}

static List *
filter_conditions(const GbmAggregation *aggregation, List *inputs)
{
	List *conditions = NIL;

	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (aggregation->accumulators[i].filter != GBM_NO_INPUT)
			conditions = list_append_unique_ptr(
				conditions, list_nth(inputs, aggregation->accumulators[i].filter));
	}
	return conditions;
}

/* Can this driver, with the other indexes, answer all the inputs and the whole WHERE clause? */
static bool
try_driver(GbmInputEstimate *estimate, PlannerInfo *root, GbmPlannedIndex *driver, List *indexes)
{
	const GbmScanExprs *exprs = estimate->exprs;
	List *inputs = exprs->inputs;
	RelOptInfo *rel = driver->info->rel;
	GbmScope scope = {(int) rel->relid, 1, {driver->index}};
	Node *unserved =
		exprs->layout ? gbm_layout_join_scope(exprs->layout, exprs->keys, &scope) : NULL;

	if (unserved != NULL || (unserved = match_driver(estimate, &scope, inputs)) != NULL)
	{
		gbm_decline_unmatched(root, rel, &scope, unserved);
		return false;
	}

	List *conditions = filter_conditions(estimate->aggregation, inputs);

	/* The join's filters are tested along with each FILTER, so they share its limits. */
	for (int i = 0; i < list_length(conditions) && exprs->filters != NIL; i++)
		lfirst(list_nth_cell(conditions, i)) =
			make_andclause(lappend(list_copy(exprs->filters), list_nth(conditions, i)));
	if (conditions == NIL && exprs->filters != NIL)
		conditions = list_make1(make_ands_explicit(exprs->filters));
	estimate->pushdown =
		gbm_push_down_joined(root, driver, indexes, conditions,
	                         &(GbmJoinAbove){scope.njoined, scope.joined,
	                                         exprs->layout ? exprs->layout->subplans : NIL});
	if (estimate->pushdown == NULL || list_member_int(estimate->pushdown->roles, GBM_CLAUSE_FILTER))
		return false;

	int untallied =
		estimate->aggregation->is_tallied
			? gbm_untallied_input(estimate->pushdown, estimate->aggregation, estimate->axes)
			: GBM_NO_INPUT;

	if (untallied != GBM_NO_INPUT)
	{
		gbm_decline(root, rel, &scope, GBM_REASON_UNTALLIED_KEY, list_nth(inputs, untallied));
		return false;
	}
	estimate->nrows =
		clamp_row_est(gbm_pushed_rows(estimate->pushdown) * gbm_input_cost_add_join(estimate));
	return gbm_cost_measures(estimate->pushdown, estimate->nrows, estimate->aggregation,
	                         estimate->measures, inputs, &estimate->measure_cost);
}

bool
gbm_plan_aggregate_scan(PlannerInfo *root, RelOptInfo *rel, const GbmAggregation *aggregation,
                        const GbmScanExprs *exprs, GbmAggregateScan *scan)
{
	List *indexes = gbm_planned_indexes_open(rel);
	int ninputs = list_length(exprs->inputs);
	PathTarget *target = create_empty_pathtarget();
	GbmHeapShare unsettled = {.now = -1};
	ListCell *cell;

	target->exprs = exprs->returned;
	set_pathtarget_cost_width(root, target);
	*scan = (GbmAggregateScan){0};
	foreach (cell, indexes)
	{
		GbmInputEstimate estimate = {
			.aggregation = aggregation,
			.exprs = exprs,
			.axes = palloc(ninputs * sizeof(GbmAxisSource)),
			.measures = palloc(aggregation->naccumulators * sizeof(GbmMeasureSource)),
			.buckets = palloc0(ninputs * sizeof(GbmBucketCounts))};
		double *nbuckets = palloc0(ninputs * sizeof(double));

		if (!try_driver(&estimate, root, lfirst(cell), indexes))
			continue;
		if (unsettled.now < 0)
			unsettled = gbm_unsettled_share(root, rel);

		double nrows = gbm_input_cost(&estimate, unsettled, nbuckets, ninputs);
		Path *serial = gbm_make_scan_path(estimate.pushdown, target, &estimate.cost, nrows, false);

		if (scan->serial == NULL)
			scan->nfilled_cells = estimate.nfilled_cells;
		if (estimate.heap_share > 0.5 || isinf(serial->total_cost))
			gbm_decline(root, rel, &estimate.pushdown->scope,
			            isinf(serial->total_cost) ? GBM_REASON_LONG_SWEEP
			                                      : GBM_REASON_TOO_MANY_GROUPS,
			            NULL);
		else if (scan->serial == NULL || serial->total_cost < scan->serial->total_cost)
			*scan = (GbmAggregateScan){
				serial,
				gbm_make_scan_path(estimate.pushdown, target, &estimate.cost, nrows, true),
				nbuckets,
				estimate.nfilled_cells,
				estimate.ntallied_groups,
				estimate.nrounds > 1};
	}
	if (indexes == NIL)
		gbm_decline(root, rel, NULL, GBM_REASON_NO_INDEX, NULL);
	gbm_planned_indexes_close(indexes);
	return scan->serial != NULL;
}
