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
#define MAX_WIDTH_MONTHS 120
#define MAX_SCALE 1e9

/* to_timestamp() could overflow on seconds that were scaled up.  This allows only for rounding. */
#define MAX_TO_TIMESTAMP_SCALE 1.001

/* A change of offset, and the rounding around it, disturb the order over this many days. */
#define DISORDER_DAYS_PER_STEP 4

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

/* In microseconds.  Negative unless the interval is modest. */
static int64
modest_length(const Interval *interval)
{
	return is_modest_interval(interval) ? interval->day * USECS_PER_DAY + interval->time : -1;
}

/*
 * A date's buckets must be whole days.  In a repeated hour, a bucket in a zone steps back by its
 * width until it is not after the time.  That must not take long, and can disturb a bucket's order.
 */
static bool
accept_width(GbmBucket *bucket, const GbmBucketStep *step, const Interval *width)
{
	int64 length = modest_length(width);

	if (width->month > 0 && width->month <= MAX_WIDTH_MONTHS && width->day == 0 && width->time == 0)
		length = width->month * (DAYS_PER_MONTH + 1) * USECS_PER_DAY;
	if (length <= 0 || (step->input_type == DATEOID && length % USECS_PER_DAY != 0))
		return false;
	if (step->is_zoned)
		bucket->disorder_days += 2 * (length / USECS_PER_DAY);
	return !step->is_zoned || (length >= USECS_PER_SEC && width->day >= 0 && width->time >= 0);
}

/* A date's offset must be whole days.  The days of a timestamptz's would follow the session's zone.
 */
static bool
accept_offset(const GbmBucketStep *step, const Interval *offset)
{
	if (step->input_type == DATEOID)
		return modest_length(offset) > 0 && modest_length(offset) % USECS_PER_DAY == 0;
	return is_modest_interval(offset) && (step->input_type == TIMESTAMPOID || offset->day == 0);
}

static bool
accept_origin(const Const *origin)
{
	int64 day = origin->consttype == DATEOID
	                ? DatumGetDateADT(origin->constvalue)
	                : DatumGetTimestamp(origin->constvalue) / USECS_PER_DAY;

	return day >= FIRST_SAFE_DAY && day <= LAST_SAFE_DAY;
}

/* Is the bucket's last step sure to keep order, and not to fail, with this constant? */
static bool
accept_constant(GbmBucket *bucket, GbmStepArgument kind, const Const *value, double *scale)
{
	static const char *const fields[] = {"epoch", "year", NULL};
	GbmBucketStep *step = &bucket->steps[bucket->nsteps - 1];
	Datum datum = value->constvalue;

	if (value->constisnull || kind == GBM_ARG_NONE)
		return value->constisnull && (kind == GBM_ARG_NONE || kind == GBM_ARG_OPTIONAL_ORIGIN);
	switch (kind)
	{
		case GBM_ARG_UNIT:
			return gbm_is_bucket_unit(datum);
		case GBM_ARG_FIELD:
			return is_one_of(datum, fields);
		case GBM_ARG_ZONE:
			step->zone = pg_tzset(TextDatumGetCString(datum));
			return step->zone != NULL;
		case GBM_ARG_STRIDE:
			return modest_length(DatumGetIntervalP(datum)) > 0;
		case GBM_ARG_WIDTH:
			return accept_width(bucket, step, DatumGetIntervalP(datum));
		case GBM_ARG_OFFSET:
			return accept_offset(step, DatumGetIntervalP(datum));
		case GBM_ARG_ORIGIN:
		case GBM_ARG_OPTIONAL_ORIGIN:
			return accept_origin(value);
		case GBM_ARG_INTERVAL:
			/* With both days and hours, a zone would act on a time that no mark records. */
			return is_modest_interval(DatumGetIntervalP(datum)) &&
			       (DatumGetIntervalP(datum)->day == 0 || DatumGetIntervalP(datum)->time == 0);
		default:
			return accept_scale(value, kind == GBM_ARG_DIVISOR, scale);
	}
}

static GbmBucketStep *
append_step(GbmBucket *bucket, Oid function, const GbmStepForm *form, Oid result_type)
{
	if (bucket->nsteps == GBM_MAX_BUCKET_STEPS)
		return NULL;

	GbmBucketStep *step = &bucket->steps[bucket->nsteps++];

	bucket->disorder_days += DISORDER_DAYS_PER_STEP;
	fmgr_info(function, &step->function);
	step->nargs = 1;
	step->input_type = bucket->result_type;
	step->result_type = bucket->result_type = result_type;
	step->truncates = form->args[0] == GBM_ARG_UNIT;
	step->is_zoned = (form->flags & GBM_STEP_ZONED) != 0;
	step->is_shift = (form->flags & GBM_STEP_SHIFT) != 0;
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
	const GbmStepForm *form = gbm_find_step_form(function, input_arg);

	if (form == NULL || list_length(args) > GBM_MAX_STEP_ARGS)
		return NULL;
	bucket = match_steps(scope, list_nth(args, input_arg), scale);

	GbmBucketStep *step = bucket ? append_step(bucket, function, form, exprType(expr)) : NULL;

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
		if (!IsA(value, Const) || !accept_constant(bucket, form->args[i], value, scale))
			return NULL;
		step->args[i] = (NullableDatum){value->constvalue, value->constisnull};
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

	return append_step(bucket, cast, gbm_find_step_form(cast, 0), type) != NULL;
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

	for (size_t i = 0; last->truncates && i < lengthof(units); i++)
	{
		if (is_one_of(last->args[0].value, units[i]))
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
	LOCAL_FCINFO(call, GBM_MAX_STEP_ARGS);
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
			call->args[arg] = step->args[arg];
		call->args[step->input_arg] = (NullableDatum){input, false};
		value = FunctionCallInvoke(call);
		if (call->isnull)
			elog(ERROR, "time bucket function %u returned NULL", step->function.fn_oid);
		if (rules != NULL && step->is_zoned)
			mark_rules(step, input, value, rules->marks[i]);
	}
	return value;
}
