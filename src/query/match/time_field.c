/*
 * time_field.c
 *	  Finds the grain within which a field of a time does not change.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"

#include "query/match/harmless.h"
#include "query/match/time_field.h"

/* No field exceeds 20,000 on a safe key, so with these it still fits a smallint. */
#define MAX_WRAPPERS 3
#define MAX_ADDEND 1000

#define MAX_FORMAT_BYTES 1000

/* A name of extract's, or a piece of a format of to_char's. */
typedef struct Unit
{
	const char *name;
	GbmGrain grain;
	double nvalues;
	bool is_periodic; /* its values come round in a fixed number of buckets */
} Unit;

static const Unit fields[] = {
	{"minute", GBM_GRAIN_MINUTE, 60, true},
	{"hour", GBM_GRAIN_HOUR, 24, true},
	{"dow", GBM_GRAIN_DAY, 7, true},
	{"isodow", GBM_GRAIN_DAY, 7, true},
	{"day", GBM_GRAIN_DAY, 31},
	{"doy", GBM_GRAIN_DAY, 366},
	{"week", GBM_GRAIN_DAY, 53},
	{"isoyear", GBM_GRAIN_DAY, 100},
	{"month", GBM_GRAIN_MONTH, 12},
	{"quarter", GBM_GRAIN_MONTH, 4},
	{"year", GBM_GRAIN_MONTH, 100},
};

/*
 * Every pattern of a format that changes within a month has one of these in it.  Where they turn up
 * in other text, the grain is only finer than it need be.  The counts serve for estimates alone.
 */
static const Unit patterns[] = {
	{"mi", GBM_GRAIN_MINUTE, 60}, {"hh", GBM_GRAIN_HOUR, 24},        {"am", GBM_GRAIN_HOUR, 1},
	{"pm", GBM_GRAIN_HOUR, 1},    {"a.m", GBM_GRAIN_HOUR, 1},        {"p.m", GBM_GRAIN_HOUR, 1},
	{"d", GBM_GRAIN_DAY, 7},      {"dd", GBM_GRAIN_DAY, 5},          {"w", GBM_GRAIN_DAY, 53},
	{"i", GBM_GRAIN_DAY, 1},      {"j", GBM_GRAIN_DAY, INFINITY},    {"mm", GBM_GRAIN_MONTH, 12},
	{"mon", GBM_GRAIN_MONTH, 12}, {"yy", GBM_GRAIN_MONTH, INFINITY},
};

static const char *const second_patterns[] = {"ss", "ms", "us", "ff"};

static bool
is_literal(const Node *node)
{
	return IsA(node, Const) && !((const Const *) node)->constisnull;
}

static char *
lower_literal(const Const *literal)
{
	const text *string = DatumGetTextPP(literal->constvalue);

	return asc_tolower(VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

/* A date has no hour to extract, and asking for it fails. */
static bool
read_field_name(const char *name, Oid time_type, GbmTimeField *field)
{
	for (size_t i = 0; i < lengthof(fields); i++)
	{
		if (strcmp(name, fields[i].name) != 0)
			continue;
		field->grain = fields[i].grain;
		field->nvalues = fields[i].nvalues;
		field->period = fields[i].is_periodic ? (uint32) fields[i].nvalues : 0;
		return time_type != DATEOID || field->grain >= GBM_GRAIN_DAY;
	}
	return false;
}

static bool
read_format(const char *format, GbmTimeField *field)
{
	field->grain = GBM_GRAIN_MONTH;
	field->nvalues = 1;
	field->period = 0;
	for (size_t i = 0; i < lengthof(second_patterns); i++)
	{
		if (strstr(format, second_patterns[i]) != NULL)
			return false;
	}
	for (size_t i = 0; i < lengthof(patterns); i++)
	{
		if (strstr(format, patterns[i].name) == NULL)
			continue;
		field->grain = Min(field->grain, patterns[i].grain);
		field->nvalues *= patterns[i].nvalues;
	}
	return strlen(format) <= MAX_FORMAT_BYTES;
}

static bool
is_small_literal(const Node *node)
{
	const Const *number = (const Const *) node;

	if (!is_literal(node))
		return false;
	return fabs(DatumGetFloat8(
			   number->consttype == NUMERICOID
				   ? DirectFunctionCall1(numeric_float8_no_overflow, number->constvalue)
				   : number->constvalue)) <= MAX_ADDEND;
}

/* What ORMs and query builders put around a field: "extract(dow FROM ts)::int", or "... + 1". */
static bool
is_wrapper(const GbmCallExpr *call)
{
	switch (call->function)
	{
		case F_INT2_NUMERIC:
		case F_INT4_NUMERIC:
		case F_INT8_NUMERIC:
		case F_INT2_FLOAT8:
		case F_INT4_FLOAT8:
		case F_INT8_FLOAT8:
			return true;
		case F_NUMERIC_ADD:
		case F_NUMERIC_SUB:
		case F_FLOAT8PL:
		case F_FLOAT8MI:
			return is_small_literal(lsecond(call->args));
		default:
			return false;
	}
}

static bool
read_call(const GbmCallExpr *call, GbmTimeField *field)
{
	switch (call->function)
	{
		case F_EXTRACT_TEXT_DATE:
		case F_EXTRACT_TEXT_TIMESTAMP:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
		case F_DATE_PART_TEXT_TIMESTAMP:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
			field->time = lsecond(call->args);
			return is_literal(linitial(call->args)) &&
			       read_field_name(lower_literal(linitial(call->args)),
			                       call->function == F_EXTRACT_TEXT_DATE ? DATEOID : InvalidOid,
			                       field);
		case F_TO_CHAR_TIMESTAMP_TEXT:
		case F_TO_CHAR_TIMESTAMPTZ_TEXT:
			field->time = linitial(call->args);
			return OidIsValid(call->collation) && is_literal(lsecond(call->args)) &&
			       read_format(lower_literal(lsecond(call->args)), field);
		default:
			return false;
	}
}

/* A date is its own bucket, and is never coarser than a field of it. */
static Node *
truncated(Node *time, GbmGrain grain)
{
	static const char *const units[] = {"minute", "hour", "day", "month"};
	Oid type = exprType(time);

	if (type == DATEOID)
		return time;

	Const *unit =
		makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(units[grain]), false, false);

	return (Node *) makeFuncExpr(
		type == TIMESTAMPOID ? F_DATE_TRUNC_TEXT_TIMESTAMP : F_DATE_TRUNC_TEXT_TIMESTAMPTZ, type,
		list_make2(unit, time), InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

bool
gbm_time_field_match(const GbmScope *scope, Node *expr, GbmTimeField *field)
{
	GbmCallExpr call;

	for (int nwrappers = 0; nwrappers <= MAX_WRAPPERS; nwrappers++)
	{
		if ((!IsA(expr, FuncExpr) && !IsA(expr, OpExpr)) || !gbm_as_call(expr, &call))
			return false;
		if (read_call(&call, field))
		{
			field->bucket = gbm_bucket_match(scope, truncated(field->time, field->grain));
			return field->bucket != NULL;
		}
		if (!is_wrapper(&call))
			return false;
		expr = linitial(call.args);
	}
	return false;
}
