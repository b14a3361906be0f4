/*
 * accumulator.c
 *	  The table of accumulators: counts, sums, first values and distinct values.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "aggregate/accumulator.h"
#include "aggregate/axis.h"
#include "query/match/operator.h"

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
count_of_row(const GbmSortedInput *argument, Datum value)
{
	return (GbmState){.count = 1};
}

static void
add_numbers(GbmOrder *order, GbmState *state, const GbmState *part, MemoryContext context)
{
	state->count += part->count;
	state->sum += part->sum;
}

static uint32
sum_measure(const GbmScope *driver, GbmColumnRef ref, const GbmSortedInput *argument)
{
	bool is_summable = gbm_scope_type(driver, ref)->kind == GBM_KEY_INTEGER &&
	                   driver->indexes[0]->relation->rd_opcintype[ref.column] == argument->type;

	return is_summable ? GBM_MEASURE_SUM : 0;
}

/* The engine adds up a dictionary's keys, or else codes, which count from the least key. */
static GbmState
sum_of_summary(GbmReader *reader, int segment, const GbmMeasureSource *source,
               const GbmSummary *summary)
{
	const GbmSegmentColumn *column = &reader->views[0]->segments[segment].columns[source->column];
	int128 base_key = column->dictionary.nbytes > 0 ? 0 : column->min_key;
	int128 base_value = base_key - reader->scope->indexes[0]->types[source->column].zero_key;
	int64 count = (int64) summary->count;

	return (GbmState){.count = count,
	                  .sum = summary->sum_low + ((int128) summary->sum_high << 32) +
	                         count * base_value};
}

static GbmState
sum_of_row(const GbmSortedInput *argument, Datum value)
{
	return (GbmState){.count = 1,
	                  .sum = argument->type == INT2OID   ? DatumGetInt16(value)
	                         : argument->type == INT4OID ? DatumGetInt32(value)
	                                                     : DatumGetInt64(value)};
}

static uint32
first_measure(const GbmScope *driver, GbmColumnRef ref, const GbmSortedInput *argument)
{
	int strategy = gbm_operator_strategy(driver, ref, argument->sort_operator, argument->collation);

	return strategy == BTLessStrategyNumber      ? GBM_MEASURE_MIN
	       : strategy == BTGreaterStrategyNumber ? GBM_MEASURE_MAX
	                                             : 0;
}

static GbmState
first_of_summary(GbmReader *reader, int segment, const GbmMeasureSource *source,
                 const GbmSummary *summary)
{
	uint64 code = source->flag == GBM_MEASURE_MIN ? ~summary->min_complement : summary->max;
	bool expired;

	if (summary->count == 0)
		return (GbmState){0};

	Datum value = gbm_code_value(reader, segment, source->column, code, &expired);

	return (GbmState){.count = expired ? 0 : (int64) summary->count, .first = value};
}

static GbmState
first_of_row(const GbmSortedInput *argument, Datum value)
{
	return (GbmState){.count = 1, .first = value};
}

static void
keep_first(GbmOrder *order, GbmState *state, const GbmState *part, MemoryContext context)
{
	if (part->count == 0)
		return;
	if (state->count == 0 ||
	    ApplySortComparator(part->first, false, state->first, false, &order->sort) < 0)
	{
		if (state->count > 0 && !order->typbyval)
			pfree(DatumGetPointer(state->first));
		state->first = gbm_order_copy(order, part->first, context);
	}
	state->count += part->count;
}

const GbmAccumulatorType gbm_accumulator_types[] = {
	[GBM_ACCUMULATE_ROWS] = {.asks = GBM_ASKS_COUNT,
                             .of_row = count_of_row,
                             .combine = add_numbers},
	[GBM_ACCUMULATE_SUM] = {.asks = GBM_ASKS_MEASURE,
                            .measure = sum_measure,
                            .of_summary = sum_of_summary,
                            .of_row = sum_of_row,
                            .combine = add_numbers},
	[GBM_ACCUMULATE_FIRST] = {.asks = GBM_ASKS_MEASURE,
                              .keeps_value = true,
                              .measure = first_measure,
                              .of_summary = first_of_summary,
                              .of_row = first_of_row,
                              .combine = keep_first},
	[GBM_ACCUMULATE_DISTINCT] = {.asks = GBM_ASKS_AXIS, .combine = add_numbers},
};

bool
gbm_measure_match(const GbmScope *driver, const GbmAccumulator *accumulator, Node *expr,
                  GbmMeasureSource *source)
{
	GbmColumnRef ref = GBM_BEFORE_FIRST_COLUMN;

	while (gbm_scope_next_column(driver, expr, &ref))
	{
		*source = (GbmMeasureSource){
			ref.column, gbm_type_of(accumulator)->measure(driver, ref, &accumulator->argument)};
		if (source->flag != 0)
			return true;
	}
	return false;
}
