/*
 * bucket.c
 *	  Recognises and evaluates time bucket expressions.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "query/match/bucket.h"

/* About 1000 BC to AD 20000, counted from 2000: thousands of years from where any step fails. */
#define FIRST_SAFE_DAY INT64CONST(-1100000)
#define LAST_SAFE_DAY INT64CONST(6600000)
#define MAX_INTERVAL_DAYS 3660
#define MAX_SCALE 1e9

/* to_timestamp() could overflow on seconds that were scaled up.  This allows only for rounding. */
#define MAX_TO_TIMESTAMP_SCALE 1.001

/* What a step's argument may be. */
typedef enum Argument
{
	ARG_NONE,
	ARG_INPUT,
	ARG_UNIT,   /* of date_trunc */
	ARG_FIELD,  /* of extract */
	ARG_ZONE,   /* a zone's name */
	ARG_STRIDE, /* of date_bin */
	ARG_ORIGIN,
	ARG_INTERVAL,
	ARG_FACTOR,
	ARG_DIVISOR
} Argument;

#define ZONED 1
#define SHIFT 2

typedef struct StepForm
{
	Oid function;
	int flags;
	Argument args[3];
} StepForm;

static const StepForm step_forms[] = {
	{F_DATE_TRUNC_TEXT_TIMESTAMP, 0, {ARG_UNIT, ARG_INPUT}},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, ZONED, {ARG_UNIT, ARG_INPUT}},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, ZONED, {ARG_UNIT, ARG_INPUT, ARG_ZONE}},
	{F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, 0, {ARG_STRIDE, ARG_INPUT, ARG_ORIGIN}},
	{F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ, 0, {ARG_STRIDE, ARG_INPUT, ARG_ORIGIN}},
	{F_DATE_TIMESTAMP, 0, {ARG_INPUT}},
	{F_DATE_TIMESTAMPTZ, ZONED, {ARG_INPUT}},
	{F_TIMESTAMP_DATE, 0, {ARG_INPUT}},
	{F_TIMESTAMPTZ_DATE, ZONED, {ARG_INPUT}},
	{F_TIMESTAMP_TIMESTAMPTZ, ZONED | SHIFT, {ARG_INPUT}},
	{F_TIMESTAMPTZ_TIMESTAMP, ZONED | SHIFT, {ARG_INPUT}},
	{F_TIMEZONE_TEXT_TIMESTAMP, ZONED | SHIFT, {ARG_ZONE, ARG_INPUT}},
	{F_TIMEZONE_TEXT_TIMESTAMPTZ, ZONED | SHIFT, {ARG_ZONE, ARG_INPUT}},
	{F_TIMESTAMP_PL_INTERVAL, 0, {ARG_INPUT, ARG_INTERVAL}},
	{F_TIMESTAMP_MI_INTERVAL, 0, {ARG_INPUT, ARG_INTERVAL}},
	{F_TIMESTAMPTZ_PL_INTERVAL, ZONED | SHIFT, {ARG_INPUT, ARG_INTERVAL}},
	{F_TIMESTAMPTZ_MI_INTERVAL, ZONED | SHIFT, {ARG_INPUT, ARG_INTERVAL}},
	{F_DATE_PL_INTERVAL, 0, {ARG_INPUT, ARG_INTERVAL}},
	{F_DATE_MI_INTERVAL, 0, {ARG_INPUT, ARG_INTERVAL}},
	{F_EXTRACT_TEXT_DATE, 0, {ARG_FIELD, ARG_INPUT}},
	{F_EXTRACT_TEXT_TIMESTAMP, 0, {ARG_FIELD, ARG_INPUT}},
	{F_EXTRACT_TEXT_TIMESTAMPTZ, ZONED, {ARG_FIELD, ARG_INPUT}},
	{F_DATE_PART_TEXT_TIMESTAMP, 0, {ARG_FIELD, ARG_INPUT}},
	{F_DATE_PART_TEXT_TIMESTAMPTZ, ZONED, {ARG_FIELD, ARG_INPUT}},
	{F_NUMERIC_MUL, 0, {ARG_INPUT, ARG_FACTOR}},
	{F_NUMERIC_MUL, 0, {ARG_FACTOR, ARG_INPUT}},
	{F_NUMERIC_DIV, 0, {ARG_INPUT, ARG_DIVISOR}},
	{F_FLOAT8MUL, 0, {ARG_INPUT, ARG_FACTOR}},
	{F_FLOAT8MUL, 0, {ARG_FACTOR, ARG_INPUT}},
	{F_FLOAT8DIV, 0, {ARG_INPUT, ARG_DIVISOR}},
	{F_FLOOR_NUMERIC, 0, {ARG_INPUT}},
	{F_FLOOR_FLOAT8, 0, {ARG_INPUT}},
	{F_FLOAT8_NUMERIC, 0, {ARG_INPUT}},
	{F_TO_TIMESTAMP_FLOAT8, 0, {ARG_INPUT}},
};

static const StepForm *
find_form(Oid function, int input_arg)
{
	for (size_t i = 0; i < lengthof(step_forms); i++)
	{
		if (step_forms[i].function == function && step_forms[i].args[input_arg] == ARG_INPUT)
			return &step_forms[i];
	}
	return NULL;
}

static bool
is_one_of(Datum word, const char *const *choices)
{
	char *string = TextDatumGetCString(word);

	for (; *choices != NULL; choices++)
	{
		if (pg_strcasecmp(string, *choices) == 0)
			return true;
	}
	return false;
}

bool
gbm_is_bucket_unit(Datum unit)
{
	static const char *const units[] = {"second", "minute",  "hour", "day",    "week",
	                                    "month",  "quarter", "year", "decade", NULL};

	return is_one_of(unit, units);
}

/* Adding months does not keep order: the last days of a long month all land on one day. */
static bool
is_modest_interval(const Interval *interval)
{
	return interval->month == 0 && interval->day >= -MAX_INTERVAL_DAYS &&
	       interval->day <= MAX_INTERVAL_DAYS &&
	       interval->time >= -MAX_INTERVAL_DAYS * USECS_PER_DAY &&
	       interval->time <= MAX_INTERVAL_DAYS * USECS_PER_DAY;
}

static bool
accept_scale(const Const *value, bool divide, double *scale)
{
	Datum as_float = value->consttype == NUMERICOID
	                     ? DirectFunctionCall1(numeric_float8_no_overflow, value->constvalue)
	                     : value->constvalue;
	double number = DatumGetFloat8(as_float);

	if (!(number > 0))
		return false;
	*scale = divide ? *scale / number : *scale * number;
	return *scale >= 1 / MAX_SCALE && *scale <= MAX_SCALE;
}

/* Is the step sure to keep order, and not to fail, with this constant? */
static bool
accept_constant(GbmBucketStep *step, Argument kind, const Const *value, double *scale)
{
	static const char *const fields[] = {"epoch", "year", NULL};
	Datum datum = value->constvalue;

	switch (kind)
	{
		case ARG_UNIT:
			return gbm_is_bucket_unit(datum);
		case ARG_FIELD:
			return is_one_of(datum, fields);
		case ARG_ZONE:
			step->zone = pg_tzset(TextDatumGetCString(datum));
			return step->zone != NULL;
		case ARG_STRIDE:
			return is_modest_interval(DatumGetIntervalP(datum)) &&
			       DatumGetIntervalP(datum)->day * USECS_PER_DAY + DatumGetIntervalP(datum)->time >
			           0;
		case ARG_ORIGIN:
			return DatumGetTimestamp(datum) >= FIRST_SAFE_DAY * USECS_PER_DAY &&
			       DatumGetTimestamp(datum) <= LAST_SAFE_DAY * USECS_PER_DAY;
		case ARG_INTERVAL:
			/* With both days and hours, a zone would act on a time that no mark records. */
			return is_modest_interval(DatumGetIntervalP(datum)) &&
			       (DatumGetIntervalP(datum)->day == 0 || DatumGetIntervalP(datum)->time == 0);
		default:
			return accept_scale(value, kind == ARG_DIVISOR, scale);
	}
}

static GbmBucketStep *
append_step(GbmBucket *bucket, const StepForm *form, Oid result_type)
{
	if (bucket->nsteps == GBM_MAX_BUCKET_STEPS)
		return NULL;

	GbmBucketStep *step = &bucket->steps[bucket->nsteps++];

	fmgr_info(form->function, &step->function);
	step->nargs = 1;
	step->input_type = bucket->result_type;
	step->result_type = bucket->result_type = result_type;
	step->is_zoned = (form->flags & ZONED) != 0;
	step->is_shift = (form->flags & SHIFT) != 0;
	return step;
}

static GbmBucket *
match_column(const GbmScope *scope, Node *expr)
{
	GbmColumnRef ref = GBM_BEFORE_FIRST_COLUMN;

	while (gbm_scope_next_column(scope, expr, &ref))
	{
		const GbmKeyType *type = gbm_scope_type(scope, ref);

		/* This also passes over the scope of a joined column, which has no index behind it. */
		if (type->keys_per_day == 0)
			continue;

		Oid class_type = scope->indexes[ref.index]->relation->rd_opcintype[ref.column];

		if (class_type != DATEOID && class_type != TIMESTAMPOID && class_type != TIMESTAMPTZOID)
			continue;

		GbmBucket *bucket = palloc0(sizeof(GbmBucket));

		bucket->ref = ref;
		bucket->type = type;
		bucket->result_type = class_type;
		bucket->first_safe_key = type->zero_key - (uint64) -FIRST_SAFE_DAY * type->keys_per_day;
		bucket->last_safe_key = type->zero_key + (uint64) LAST_SAFE_DAY * type->keys_per_day;
		return bucket;
	}
	return NULL;
}

/* *scale tracks by how much the steps so far have multiplied a number of seconds. */
static GbmBucket *
match_steps(const GbmScope *scope, Node *expr, double *scale)
{
	GbmBucket *bucket = match_column(scope, expr);

	expr = gbm_strip_relabels(expr);
	if (bucket != NULL || (!IsA(expr, FuncExpr) && !IsA(expr, OpExpr)))
		return bucket;

	bool is_func = IsA(expr, FuncExpr);
	List *args = is_func ? ((FuncExpr *) expr)->args : ((OpExpr *) expr)->args;
	Oid function = is_func ? ((FuncExpr *) expr)->funcid : get_opcode(((OpExpr *) expr)->opno);
	int input_arg = list_length(args) > 1 && IsA(linitial(args), Const) ? 1 : 0;
	const StepForm *form = find_form(function, input_arg);

	if (form == NULL)
		return NULL;
	bucket = match_steps(scope, list_nth(args, input_arg), scale);

	GbmBucketStep *step = bucket ? append_step(bucket, form, exprType(expr)) : NULL;

	if (step == NULL ||
	    (form->function == F_TO_TIMESTAMP_FLOAT8 && *scale > MAX_TO_TIMESTAMP_SCALE))
		return NULL;
	step->nargs = list_length(args);
	step->input_arg = input_arg;
	for (int i = 0; i < step->nargs; i++)
	{
		const Const *value = list_nth(args, i);

		if (i == input_arg)
			continue;
		if (!IsA(value, Const) || value->constisnull ||
		    !accept_constant(step, form->args[i], value, scale))
			return NULL;
		step->args[i] = value->constvalue;
	}
	return bucket;
}

GbmBucket *
gbm_bucket_match(const GbmScope *scope, Node *expr)
{
	double scale = 1;

	return match_steps(scope, expr, &scale);
}

bool
gbm_bucket_widen(GbmBucket *bucket, Oid type)
{
	Oid cast = type == TIMESTAMPOID             ? F_TIMESTAMP_DATE
	           : bucket->result_type == DATEOID ? F_TIMESTAMPTZ_DATE
	                                            : F_TIMESTAMPTZ_TIMESTAMP;

	return append_step(bucket, find_form(cast, 0), type) != NULL;
}

uint64
gbm_bucket_regular_width(const GbmBucket *bucket)
{
	static const char *const units[][2] = {{"minute"}, {"hour"}, {"day"}};
	static const uint64 widths[] = {USECS_PER_MINUTE, USECS_PER_HOUR, USECS_PER_DAY};

	if (bucket->nsteps == 0 || bucket->type->keys_per_day != USECS_PER_DAY)
		return 0;
	for (int i = 0; i < bucket->nsteps - 1; i++)
	{
		if (!bucket->steps[i].is_shift)
			return 0;
	}

	const GbmBucketStep *last = &bucket->steps[bucket->nsteps - 1];
	bool truncates = find_form(last->function.fn_oid, last->input_arg)->args[0] == ARG_UNIT;

	for (size_t i = 0; truncates && i < lengthof(units); i++)
	{
		if (is_one_of(last->args[0], units[i]))
			return widths[i];
	}
	return 0;
}

bool
gbm_bucket_key_is_safe(const GbmBucket *bucket, uint64 key)
{
	return (key >= bucket->first_safe_key && key <= bucket->last_safe_key) ||
	       key == bucket->type->min_key || key == bucket->type->max_key;
}

/* Names the zone's rule in force at an instant, by the time at which that rule ends. */
static int64
rule_end(const pg_tz *zone, TimestampTz instant)
{
	if (TIMESTAMP_NOT_FINITE(instant))
		return instant;

	pg_time_t second = instant / USECS_PER_SEC - (instant % USECS_PER_SEC < 0) +
	                   (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * (pg_time_t) SECS_PER_DAY;
	pg_time_t end;
	long offset_before;
	long offset_after;
	int dst_before;
	int dst_after;
	int found = pg_next_dst_boundary(&second, &offset_before, &dst_before, &end, &offset_after,
	                                 &dst_after, zone);

	if (found < 0)
		elog(ERROR, "could not find the next time zone transition");
	return found ? end : PG_INT64_MAX;
}

static void
mark_rules(const GbmBucketStep *step, Datum input, Datum result, int64 *marks)
{
	const pg_tz *zone = step->zone ? step->zone : session_timezone;

	if (step->input_type == TIMESTAMPTZOID)
		marks[0] = rule_end(zone, DatumGetTimestampTz(input));
	if (step->result_type == TIMESTAMPTZOID)
		marks[1] = rule_end(zone, DatumGetTimestampTz(result));
	if (step->is_shift)
		marks[2] = DatumGetTimestamp(result) - DatumGetTimestamp(input);
}

Datum
gbm_bucket_evaluate(GbmBucket *bucket, uint64 key, GbmZoneRules *rules)
{
	LOCAL_FCINFO(call, 3);
	Datum value = gbm_key_to_datum(bucket->type, key);

	if (rules != NULL)
		memset(rules, 0, sizeof(*rules));
	for (int i = 0; i < bucket->nsteps; i++)
	{
		GbmBucketStep *step = &bucket->steps[i];
		Datum input = value;

		InitFunctionCallInfoData(*call, &step->function, step->nargs, DEFAULT_COLLATION_OID, NULL,
		                         NULL);
		for (int arg = 0; arg < step->nargs; arg++)
			call->args[arg] =
				(NullableDatum){arg == step->input_arg ? input : step->args[arg], false};
		value = FunctionCallInvoke(call);
		if (call->isnull)
			elog(ERROR, "time bucket function %u returned NULL", step->function.fn_oid);
		if (rules != NULL && step->is_zoned)
			mark_rules(step, input, value, rules->marks[i]);
	}
	return value;
}
