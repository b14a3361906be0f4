/*
 * accumulator.c
 *	  The arithmetic of count, sum, avg, min and max.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "aggregate/accumulator.h"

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

GbmState
gbm_state_of_value(const GbmAccumulator *accumulator, Datum value)
{
	GbmState state = {.count = 1, .first = value};

	if (accumulator->kind == GBM_ACCUMULATE_SUM)
		state.sum = accumulator->argument.type == INT2OID   ? DatumGetInt16(value)
		            : accumulator->argument.type == INT4OID ? DatumGetInt32(value)
		                                                    : DatumGetInt64(value);
	return state;
}

void
gbm_state_add(const GbmAccumulator *accumulator, GbmOrder *order, GbmState *state,
              const GbmState *part, MemoryContext context)
{
	if (part->count == 0)
		return;
	if (accumulator->kind == GBM_ACCUMULATE_FIRST &&
	    (state->count == 0 ||
	     ApplySortComparator(part->first, false, state->first, false, &order->sort) < 0))
	{
		if (state->count > 0 && !order->typbyval)
			pfree(DatumGetPointer(state->first));
		state->first = gbm_order_copy(order, part->first, context);
	}
	state->count += part->count;
	state->sum += part->sum;
}

static Datum
numeric_of(int128 number)
{
	const int64 base = INT64CONST(1000000000000000000);
	Datum low = NumericGetDatum(int64_to_numeric((int64) (number % base)));

	if (number > -base && number < base)
		return low;
	return DirectFunctionCall2(numeric_add,
	                           DirectFunctionCall2(numeric_mul, numeric_of(number / base),
	                                               NumericGetDatum(int64_to_numeric(base))),
	                           low);
}

Datum
gbm_state_finish(const GbmAggregateOutput *output, const GbmState *states, bool *isnull)
{
	const GbmState *state = &states[output->source];

	*isnull = false;
	if (output->kind == GBM_OUTPUT_COUNT)
		return Int64GetDatum(state->count);

	bool has_zeros = output->zeros >= 0 && states[output->zeros].count > 0;

	*isnull = state->count == 0 && !has_zeros;
	if (*isnull || output->kind == GBM_OUTPUT_FIRST)
		return state->first;
	if (output->kind == GBM_OUTPUT_AVERAGE)
		return DirectFunctionCall2(numeric_div, numeric_of(state->sum), numeric_of(state->count));

	/* A sum is of values or of a constant, so one term is zero.  A bigint wraps, as in int4_sum. */
	int128 sum = state->sum + (int128) output->factor * state->count;

	if (output->type == INT8OID)
		return Int64GetDatum((int64) sum);
	return DirectFunctionCall2(numeric_round, numeric_of(sum),
	                           Int32GetDatum(has_zeros ? output->zero_scale : 0));
}
