/*
 * interval_sum.c
 *	  Keeps the microseconds in a state's sum, and the other fields in its value.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "compat.h"
#include "aggregate/interval_sum.h"

typedef struct Fields
{
	int32 vl_len_;
	int16 saw_infinity;
	int16 saw_minus_infinity;
	int64 days;
	int64 months;
} Fields;

static GbmState
make_state(int64 count, int128 microseconds, Fields fields)
{
	Fields *copy = memcpy(palloc(sizeof(Fields)), &fields, sizeof(Fields));

	SET_VARSIZE(copy, sizeof(Fields));
	return (GbmState){.count = count, .sum = microseconds, .value = PointerGetDatum(copy)};
}

void
gbm_interval_sum_plan(GbmReading *reading, GbmProof *proof, const GbmNumber *number)
{
	gbm_reading_add(reading, number->value, GBM_MEASURE_SUM, 0);
	gbm_reading_add(reading, gbm_quantity_masked(number->details[GBM_DAYS], number->value),
	                GBM_MEASURE_SUM, 0);
	gbm_reading_add(reading, gbm_quantity_masked(number->details[GBM_MONTHS], number->value),
	                GBM_MEASURE_SUM, 0);
}

GbmState
gbm_interval_sum_of_cell(const GbmReading *reading, const GbmTotal *totals)
{
	int128 days = totals[1].value;
	int128 months = totals[2].value;

	return make_state(totals[0].count,
	                  totals[0].value - (days + months * DAYS_PER_MONTH) * USECS_PER_DAY,
	                  (Fields){.days = (int64) days, .months = (int64) months});
}

GbmState
gbm_interval_sum_of_row(Oid type, Datum value)
{
	const Interval *interval = DatumGetIntervalP(value);

	if (gbm_interval_is_infinite(interval))
		return make_state(1, 0,
		                  (Fields){.saw_infinity = interval->month > 0,
		                           .saw_minus_infinity = interval->month < 0});
	return make_state(1, interval->time,
	                  (Fields){.days = interval->day, .months = interval->month});
}

void
gbm_interval_sum_combine(GbmState *state, const GbmState *part, MemoryContext context)
{
	state->count += part->count;
	state->sum += part->sum;
	if (state->value == 0)
	{
		gbm_state_replace_value(state, part->value, context);
		return;
	}

	Fields *fields = (Fields *) DatumGetPointer(state->value);
	const Fields *more = (const Fields *) DatumGetPointer(part->value);

	fields->saw_infinity |= more->saw_infinity;
	fields->saw_minus_infinity |= more->saw_minus_infinity;
	fields->days += more->days;
	fields->months += more->months;
}

Datum
gbm_interval_total(const GbmState *state)
{
	const Fields *fields = (const Fields *) DatumGetPointer(state->value);
	Interval *total = palloc(sizeof(Interval));

	*total = (Interval){
		.time = (int64) state->sum, .day = (int32) fields->days, .month = (int32) fields->months};
	if (total->time != state->sum || total->day != fields->days || total->month != fields->months ||
	    gbm_interval_is_infinite(total) || (fields->saw_infinity && fields->saw_minus_infinity))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
		        errmsg("interval out of range"));
	if (fields->saw_infinity)
		*total = (Interval){.time = PG_INT64_MAX, .day = PG_INT32_MAX, .month = PG_INT32_MAX};
	if (fields->saw_minus_infinity)
		*total = (Interval){.time = PG_INT64_MIN, .day = PG_INT32_MIN, .month = PG_INT32_MIN};
	return IntervalPGetDatum(total);
}
