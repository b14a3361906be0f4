/*
 * accumulator.c
 *	  The table of accumulators: counts, sums, first values and distinct values.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "aggregate/accumulator.h"
#include "aggregate/axis_part.h"
#include "aggregate/decimal_sum.h"
#include "aggregate/float_sum.h"
#include "aggregate/interval_sum.h"
#include "query/value/floats.h"

void
gbm_order_init(GbmOrder *order, const GbmSortedInput *input)
{
	*order =
		(GbmOrder){.sort = {.ssup_cxt = CurrentMemoryContext, .ssup_collation = input->collation}};
	get_typlenbyval(input->type, &order->typlen, &order->typbyval);
	PrepareSortSupportFromOrderingOp(input->sort_operator, &order->sort);
}

Datum
gbm_order_copy(const GbmOrder *order, Datum value, MemoryContext context)
{
	if (order->typbyval)
		return value;

	MemoryContext caller = MemoryContextSwitchTo(context);

	value = order->typlen == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
	                            : datumCopy(value, false, order->typlen);
	MemoryContextSwitchTo(caller);
	return value;
}

static GbmState
count_of_row(Oid type, Datum value)
{
	return (GbmState){.count = 1};
}

static void
add_counts(GbmState *state, const GbmState *part, MemoryContext context)
{
	state->count += part->count;
}

/* The engine could not tell with how many decimals to show an extreme, unless all show the same. */
static void
plan_first(GbmReading *reading, GbmProof *proof, const GbmNumber *argument)
{
	const GbmQuantity *display_scale = argument->details[GBM_DISPLAY_SCALE];

	gbm_reading_add(reading, argument->value, reading->flag, 0);
	if (display_scale == NULL)
		return;
	if (display_scale->low != display_scale->high)
		gbm_give_up(proof);
	gbm_reading_add(reading, gbm_quantity_constant(display_scale->low), GBM_MEASURE_MAX, 0);
}

static Datum
datum_of_totals(const GbmReading *reading, const GbmTotal *totals)
{
	int64 value = (int64) totals[0].value;
	Interval *interval;

	switch (reading->type)
	{
		case NUMERICOID:
			return gbm_numeric_of(value, reading->scale, (int) totals[1].value);
		case FLOAT4OID:
			return Float4GetDatum((float) gbm_double_of_rank(value));
		case FLOAT8OID:
			return Float8GetDatum(gbm_double_of_rank(value));
		case INTERVALOID:
			interval = palloc(sizeof(Interval));
			*interval =
				(Interval){.time = value % USECS_PER_DAY, .day = (int32) (value / USECS_PER_DAY)};
			return IntervalPGetDatum(interval);
		default:
			return Int64GetDatum(value); /* a narrower integer's Datum extends its sign */
	}
}

static GbmState
first_of_cell(const GbmReading *reading, const GbmTotal *totals)
{
	bool expired = false;
	Datum value = reading->column < 0
	                  ? datum_of_totals(reading, totals)
	                  : gbm_code_value(reading->reader, reading->segment, reading->column,
	                                   (uint64) totals[0].value, &expired);

	return (GbmState){.count = expired ? 0 : totals[0].count, .value = value};
}

static GbmState
first_of_row(Oid type, Datum value)
{
	return (GbmState){.count = 1, .value = value};
}

static void
keep_first(GbmOrder *order, GbmState *state, const GbmState *part, MemoryContext context)
{
	if (state->count == 0 ||
	    ApplySortComparator(part->value, false, state->value, false, &order->sort) < 0)
	{
		if (state->count > 0 && !order->typbyval)
			pfree(DatumGetPointer(state->value));
		state->value = gbm_order_copy(order, part->value, context);
	}
	state->count += part->count;
}

const GbmAccumulatorType gbm_accumulator_types[] = {
	[GBM_ACCUMULATE_ROWS] = {.asks = GBM_ASKS_COUNT, .of_row = count_of_row, .combine = add_counts},
	[GBM_ACCUMULATE_SUM] = {.asks = GBM_ASKS_MEASURE,
                            .most_measures = 3,
                            .plan = gbm_decimal_sum_plan,
                            .of_cell = gbm_decimal_sum_of_cell,
                            .of_row = gbm_decimal_sum_of_row,
                            .combine = gbm_decimal_sum_combine},
	[GBM_ACCUMULATE_SQUARES] = {.asks = GBM_ASKS_MEASURE,
                                .most_measures = 6,
                                .plan = gbm_decimal_squares_plan,
                                .of_cell = gbm_decimal_squares_of_cell,
                                .of_row = gbm_decimal_squares_of_row,
                                .combine = gbm_decimal_sum_combine},
	[GBM_ACCUMULATE_FLOAT_SUM] = {.asks = GBM_ASKS_MEASURE,
                                  .most_measures = GBM_MAX_DIGITS + 1,
                                  .plan = gbm_float_sum_plan,
                                  .of_cell = gbm_float_sum_of_cell,
                                  .of_row = gbm_float_sum_of_row,
                                  .combine = gbm_float_sum_combine},
	[GBM_ACCUMULATE_FLOAT_SQUARES] = {.asks = GBM_ASKS_MEASURE,
                                      .most_measures = GBM_MAX_PROBES,
                                      .plan = gbm_float_squares_plan,
                                      .of_cell = gbm_float_sum_of_cell,
                                      .of_row = gbm_float_squares_of_row,
                                      .combine = gbm_float_sum_combine},
	[GBM_ACCUMULATE_INTERVAL_SUM] = {.asks = GBM_ASKS_MEASURE,
                                     .most_measures = 3,
                                     .plan = gbm_interval_sum_plan,
                                     .of_cell = gbm_interval_sum_of_cell,
                                     .of_row = gbm_interval_sum_of_row,
                                     .combine = gbm_interval_sum_combine},
	[GBM_ACCUMULATE_FIRST] = {.asks = GBM_ASKS_MEASURE,
                              .most_measures = 1,
                              .keeps_first = true,
                              .plan = plan_first,
                              .of_cell = first_of_cell,
                              .of_row = first_of_row},
	[GBM_ACCUMULATE_DISTINCT] = {.asks = GBM_ASKS_AXIS, .combine = add_counts},
	[GBM_ACCUMULATE_VALUES] = {.asks = GBM_ASKS_AXIS},
};

void
gbm_accumulator_combine(const GbmAccumulator *accumulator, GbmOrder *order, GbmState *state,
                        const GbmState *part, MemoryContext context)
{
	if (part->count == 0)
		return;
	if (gbm_type_of(accumulator)->keeps_first)
		keep_first(order, state, part, context);
	else
		gbm_type_of(accumulator)->combine(state, part, context);
}

Node *
gbm_unguarded_argument(const GbmAccumulator *accumulator, Node *input)
{
	if (!accumulator->is_guarded)
		return input;
	return (Node *) linitial_node(CaseWhen, castNode(CaseExpr, input)->args)->result;
}

double
gbm_count_percentiles(const GbmAggregation *aggregation, int input)
{
	double count = 0;

	for (int i = 0; i < aggregation->noutputs; i++)
	{
		const GbmAggregateOutput *output = &aggregation->outputs[i];

		if (output->yields == GBM_YIELDS_KEY && aggregation->keys[output->source].input == input)
			return 0;
		if (output->yields != GBM_YIELDS_AGGREGATE)
			continue;

		const GbmAccumulator *source = &aggregation->accumulators[output->source];

		if (!gbm_asks(source, GBM_ASKS_AXIS) || source->argument.input != input)
			continue;
		if (output->npercentiles == 0)
			return 0;
		count += output->npercentiles;
	}
	return count;
}
