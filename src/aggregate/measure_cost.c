/*
 * measure_cost.c
 *	  Prices formulas, the tests of their CASEs, and the segments that they cannot use.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "aggregate/measure_cost.h"
#include "query/match/reasons.h"
#include "query/value/operand.h"

/* In steps of cpu_operator_cost, for each accumulator */
#define SEGMENT_STEPS 30.0
#define CELL_STEPS 2.0
#define HEAP_ROW_STEPS 1.0

/* For each value of a dictionary of intervals */
#define DECODED_VALUE_STEPS 10.0

/* The squares of floats are sums of products of digits, which take as long as this many sums. */
#define FLOAT_SQUARES_SUMS 4.0

static List *
add_tests(List *tests, const GbmFormula *formula)
{
	if (formula == NULL)
		return tests;
	if (formula->test != NULL)
		tests = lappend(tests, formula->test);
	return add_tests(add_tests(tests, formula->args[0]), formula->args[1]);
}

/* A test that is swept sees the values of hidden rows, as a FILTER would (scan/pushdown.c). */
static bool
may_leak(const GbmPushdown *pushdown, List *tests)
{
	ListCell *cell;

	foreach (cell, pushdown->rel->baserestrict_min_security < pushdown->root->qual_security_level
	                   ? tests
	                   : NIL)
	{
		if (gbm_sweep_of(pushdown, lfirst(cell)).nvalues > 0)
			return true;
	}
	return false;
}

/* An engine sums an integer column, or takes the extremes of any, without decoding its rows. */
static void
add_source(GbmMeasureCost *cost, const GbmView *view, const GbmAccumulator *accumulator,
           const GbmMeasureSource *source, double nrows)
{
	const GbmFormula *formula = source->formula;

	if (accumulator->kind == GBM_ACCUMULATE_FLOAT_SQUARES)
		nrows *= FLOAT_SQUARES_SUMS;
	if (formula == NULL)
		cost->work.nbytes += gbm_column_bytes(view, source->column);
	else if (formula->kind == GBM_FORMULA_COLUMN && accumulator->kind == GBM_ACCUMULATE_SUM)
		gbm_work_add_keys(&cost->work, view, formula->ref.column, nrows);
	else
	{
		gbm_work_add_formula(&cost->work, view, formula, nrows);
		cost->work.ndecoded_rows += nrows;
	}
	cost->cell_steps += CELL_STEPS;
	cost->row_steps += HEAP_ROW_STEPS;
	cost->preparation += cpu_operator_cost * SEGMENT_STEPS * view->nsegments;
}

bool
gbm_cost_measures(GbmPushdown *pushdown, double nrows, const GbmAggregation *aggregation,
                  const GbmMeasureSource *sources, List *inputs, GbmMeasureCost *cost)
{
	const GbmView *view = gbm_planned_index_view(linitial(pushdown->indexes));

	*cost = (GbmMeasureCost){0};
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		const GbmAccumulator *accumulator = &aggregation->accumulators[i];

		if (!gbm_asks(accumulator, GBM_ASKS_MEASURE))
			continue;

		List *tests = add_tests(NIL, sources[i].formula);
		GbmOperandSurvey survey = gbm_survey_operands(pushdown->scope.indexes[0], view,
		                                              gbm_formula_columns(sources[i].formula));
		ListCell *cell;

		foreach (cell, tests)
			survey.unusable_share += gbm_sweep_of(pushdown, lfirst(cell)).is_uncomputable;
		if (survey.unusable_share > 0.5 || may_leak(pushdown, tests))
		{
			gbm_decline(
				pushdown->root, pushdown->rel, &pushdown->scope,
				survey.unusable_share > 0.5 ? GBM_REASON_NOT_COMPUTABLE : GBM_REASON_NOT_LEAKPROOF,
				gbm_unguarded_argument(accumulator, list_nth(inputs, accumulator->argument.input)));
			return false;
		}
		add_source(cost, view, accumulator, &sources[i], nrows);
		gbm_work_add_predicates(&cost->work, pushdown, tests);
		foreach (cell, tests)
			cost->preparation += gbm_cost_of_sweep(pushdown, lfirst(cell));
		cost->preparation += cpu_operator_cost * DECODED_VALUE_STEPS * survey.ndecoded_values;
		cost->unusable_share = Max(cost->unusable_share, survey.unusable_share);
	}
	return true;
}
