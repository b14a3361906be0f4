/*
 * statistics.c
 *	  Asks for the sums that each aggregate needs, and ends it as PostgreSQL's own ends.
 *
 * An aggregate's result is a float or an interval exactly if its argument is.
 */
#include "postgres.h"

#include <math.h>

#include "utils/cash.h"
#include "utils/fmgrprotos.h"

#include "aggregate/argument.h"
#include "aggregate/decimal_sum.h"
#include "aggregate/float_sum.h"
#include "aggregate/interval_sum.h"
#include "aggregate/statistics.h"
#include "aggregate/value_list.h"

static bool
is_float(const GbmAggregateOutput *output)
{
	return gbm_number_class(output->type) == GBM_NUMBER_FLOAT;
}

static GbmAccumulatorKind
sum_kind(const GbmAggregateOutput *output)
{
	return is_float(output)              ? GBM_ACCUMULATE_FLOAT_SUM
	       : output->type == INTERVALOID ? GBM_ACCUMULATE_INTERVAL_SUM
	                                     : GBM_ACCUMULATE_SUM;
}

static GbmAccumulatorKind
squares_kind(const GbmAggregateOutput *output)
{
	return is_float(output) ? GBM_ACCUMULATE_FLOAT_SQUARES : GBM_ACCUMULATE_SQUARES;
}

/* With DISTINCT, the values are listed, and are summed only once their group is finished. */
static int
add_sum(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output,
        GbmAccumulatorKind kind, const GbmArgument *argument)
{
	Oid sort_operator = InvalidOid;

	if (aggregate->aggdistinct != NIL)
	{
		output->is_distinct = true;
		kind = GBM_ACCUMULATE_VALUES;
		sort_operator = linitial_node(SortGroupClause, aggregate->aggdistinct)->sortop;
	}
	return gbm_matcher_add_accumulator(matcher, kind, argument->value, sort_operator,
	                                   argument->conditions);
}

static GbmState
sum_of(const GbmAggregateOutput *output, const GbmState *source, GbmAccumulatorKind kind)
{
	return output->is_distinct ? gbm_value_list_sum(gbm_values_of(source), kind) : *source;
}

bool
gbm_match_sum(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	bool may_count =
		(output->type == INT8OID || output->type == NUMERICOID) && aggregate->aggdistinct == NIL;
	GbmArgument argument = gbm_unwrap_argument(aggregate, may_count);
	int64 factor;
	int scale;

	if (may_count && gbm_is_integer_constant(argument.value, &factor, &scale) && scale == 0)
	{
		output->factor = factor;
		output->source = gbm_matcher_add_row_count(matcher, argument.conditions);
	}
	else
		output->source = add_sum(matcher, aggregate, output, sum_kind(output), &argument);
	output->zero_scale = argument.zero_scale;
	if (argument.zero_conditions != NIL)
		output->second_source = gbm_matcher_add_row_count(matcher, argument.zero_conditions);
	return true;
}

/* Whether money that overflows raises an error or wraps depends on the minor release. */
static Datum
money_of(int128 sum)
{
	if (sum != (int64) sum)
		DirectFunctionCall2(cash_pl, CashGetDatum(PG_INT64_MAX), CashGetDatum(1));
	return CashGetDatum((int64) sum);
}

NullableDatum
gbm_finish_sum(const GbmAggregateOutput *output, const GbmState *states)
{
	GbmState state = sum_of(output, &states[output->source], sum_kind(output));
	bool has_zeros = output->second_source >= 0 && states[output->second_source].count > 0;

	if (state.count == 0 && !has_zeros)
		return GBM_SQL_NULL;
	if (is_float(output))
		return GBM_SQL_VALUE(gbm_float_total(&state, output->type));
	if (output->type == INTERVALOID)
		return GBM_SQL_VALUE(gbm_interval_total(&state));
	if (output->type == MONEYOID)
		return GBM_SQL_VALUE(money_of(state.sum));

	/* A sum is of values or of a constant, so one term is zero.  A bigint wraps, as in int4_sum. */
	state.sum += (int128) output->factor * state.count;
	if (output->type == INT8OID)
		return GBM_SQL_VALUE(Int64GetDatum((int64) state.sum));

	Datum total = gbm_decimal_total(&state);

	return GBM_SQL_VALUE(has_zeros ? DirectFunctionCall2(numeric_add, total,
	                                                     gbm_numeric_of(0, 0, output->zero_scale))
	                               : total);
}

bool
gbm_match_average(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	GbmArgument argument = gbm_unwrap_argument(aggregate, false);

	output->source = add_sum(matcher, aggregate, output, sum_kind(output), &argument);
	return true;
}

NullableDatum
gbm_finish_average(const GbmAggregateOutput *output, const GbmState *states)
{
	GbmState state = sum_of(output, &states[output->source], sum_kind(output));

	if (state.count == 0)
		return GBM_SQL_NULL;
	if (is_float(output))
		return GBM_SQL_VALUE(Float8GetDatum(gbm_float_average(&state)));
	if (output->type == INTERVALOID)
		return GBM_SQL_VALUE(DirectFunctionCall2(interval_div, gbm_interval_total(&state),
		                                         Float8GetDatum((double) state.count)));
	return GBM_SQL_VALUE(DirectFunctionCall2(numeric_div, gbm_decimal_total(&state),
	                                         gbm_numeric_of(state.count, 0, 0)));
}

bool
gbm_match_population(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	GbmArgument argument = gbm_unwrap_argument(aggregate, false);

	output->source = add_sum(matcher, aggregate, output, sum_kind(output), &argument);
	output->second_source = add_sum(matcher, aggregate, output, squares_kind(output), &argument);
	return true;
}

bool
gbm_match_sample(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	output->of_sample = true;
	return gbm_match_population(matcher, aggregate, output);
}

NullableDatum
gbm_finish_variance(const GbmAggregateOutput *output, const GbmState *states)
{
	GbmState sum = sum_of(output, &states[output->source], sum_kind(output));
	GbmState squares = sum_of(output, &states[output->second_source], squares_kind(output));

	if (sum.count <= (output->of_sample ? 1 : 0))
		return GBM_SQL_NULL;
	return GBM_SQL_VALUE(is_float(output)
	                         ? Float8GetDatum(gbm_float_variance(&sum, &squares, output->of_sample))
	                         : gbm_decimal_variance(&sum, &squares, output->of_sample));
}

NullableDatum
gbm_finish_deviation(const GbmAggregateOutput *output, const GbmState *states)
{
	NullableDatum variance = gbm_finish_variance(output, states);

	if (variance.isnull)
		return variance;
	return GBM_SQL_VALUE(is_float(output) ? Float8GetDatum(sqrt(DatumGetFloat8(variance.value)))
	                                      : gbm_decimal_deviation(variance.value));
}
