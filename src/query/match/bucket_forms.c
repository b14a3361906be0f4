/*
 * bucket_forms.c
 *	  Lists PostgreSQL's functions that keep the order of times, and TimescaleDB's.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "query/match/bucket_forms.h"

#define ZONED GBM_STEP_ZONED
#define SHIFT GBM_STEP_SHIFT

/* The name of its library goes on with the version. */
#define TIMESCALE_LIBRARY "timescaledb-"

typedef struct SymbolForm
{
	const char *symbol;
	GbmStepForm form;
} SymbolForm;

static const GbmStepForm step_forms[] = {
	{F_DATE_TRUNC_TEXT_TIMESTAMP, 0, {GBM_ARG_UNIT, GBM_ARG_INPUT}},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, ZONED, {GBM_ARG_UNIT, GBM_ARG_INPUT}},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, ZONED, {GBM_ARG_UNIT, GBM_ARG_INPUT, GBM_ARG_ZONE}},
	{F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, 0, {GBM_ARG_STRIDE, GBM_ARG_INPUT, GBM_ARG_ORIGIN}},
	{F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ,
     0,
     {GBM_ARG_STRIDE, GBM_ARG_INPUT, GBM_ARG_ORIGIN}},
	{F_DATE_TIMESTAMP, 0, {GBM_ARG_INPUT}},
	{F_DATE_TIMESTAMPTZ, ZONED, {GBM_ARG_INPUT}},
	{F_TIMESTAMP_DATE, 0, {GBM_ARG_INPUT}},
	{F_TIMESTAMPTZ_DATE, ZONED, {GBM_ARG_INPUT}},
	{F_TIMESTAMP_TIMESTAMPTZ, ZONED | SHIFT, {GBM_ARG_INPUT}},
	{F_TIMESTAMPTZ_TIMESTAMP, ZONED | SHIFT, {GBM_ARG_INPUT}},
	{F_TIMEZONE_TEXT_TIMESTAMP, ZONED | SHIFT, {GBM_ARG_ZONE, GBM_ARG_INPUT}},
	{F_TIMEZONE_TEXT_TIMESTAMPTZ, ZONED | SHIFT, {GBM_ARG_ZONE, GBM_ARG_INPUT}},
	{F_TIMESTAMP_PL_INTERVAL, 0, {GBM_ARG_INPUT, GBM_ARG_INTERVAL}},
	{F_TIMESTAMP_MI_INTERVAL, 0, {GBM_ARG_INPUT, GBM_ARG_INTERVAL}},
	{F_TIMESTAMPTZ_PL_INTERVAL, ZONED | SHIFT, {GBM_ARG_INPUT, GBM_ARG_INTERVAL}},
	{F_TIMESTAMPTZ_MI_INTERVAL, ZONED | SHIFT, {GBM_ARG_INPUT, GBM_ARG_INTERVAL}},
	{F_DATE_PL_INTERVAL, 0, {GBM_ARG_INPUT, GBM_ARG_INTERVAL}},
	{F_DATE_MI_INTERVAL, 0, {GBM_ARG_INPUT, GBM_ARG_INTERVAL}},
	{F_EXTRACT_TEXT_DATE, 0, {GBM_ARG_FIELD, GBM_ARG_INPUT}},
	{F_EXTRACT_TEXT_TIMESTAMP, 0, {GBM_ARG_FIELD, GBM_ARG_INPUT}},
	{F_EXTRACT_TEXT_TIMESTAMPTZ, ZONED, {GBM_ARG_FIELD, GBM_ARG_INPUT}},
	{F_DATE_PART_TEXT_TIMESTAMP, 0, {GBM_ARG_FIELD, GBM_ARG_INPUT}},
	{F_DATE_PART_TEXT_TIMESTAMPTZ, ZONED, {GBM_ARG_FIELD, GBM_ARG_INPUT}},
	{F_NUMERIC_MUL, 0, {GBM_ARG_INPUT, GBM_ARG_FACTOR}},
	{F_NUMERIC_MUL, 0, {GBM_ARG_FACTOR, GBM_ARG_INPUT}},
	{F_NUMERIC_DIV, 0, {GBM_ARG_INPUT, GBM_ARG_DIVISOR}},
	{F_FLOAT8MUL, 0, {GBM_ARG_INPUT, GBM_ARG_FACTOR}},
	{F_FLOAT8MUL, 0, {GBM_ARG_FACTOR, GBM_ARG_INPUT}},
	{F_FLOAT8DIV, 0, {GBM_ARG_INPUT, GBM_ARG_DIVISOR}},
	{F_FLOOR_NUMERIC, 0, {GBM_ARG_INPUT}},
	{F_FLOOR_FLOAT8, 0, {GBM_ARG_INPUT}},
	{F_FLOAT8_NUMERIC, 0, {GBM_ARG_INPUT}},
	{F_TO_TIMESTAMP_FLOAT8, 0, {GBM_ARG_INPUT}},
};

/* With a zone and an offset, the zone would act on a time that no mark records. */
static const SymbolForm timescale_forms[] = {
	{"ts_date_bucket", {0, 0, {GBM_ARG_WIDTH, GBM_ARG_INPUT, GBM_ARG_ORIGIN}}},
	{"ts_timestamp_bucket", {0, 0, {GBM_ARG_WIDTH, GBM_ARG_INPUT, GBM_ARG_ORIGIN}}},
	{"ts_timestamptz_bucket", {0, 0, {GBM_ARG_WIDTH, GBM_ARG_INPUT, GBM_ARG_ORIGIN}}},
	{"ts_date_offset_bucket", {0, 0, {GBM_ARG_WIDTH, GBM_ARG_INPUT, GBM_ARG_OFFSET}}},
	{"ts_timestamp_offset_bucket", {0, 0, {GBM_ARG_WIDTH, GBM_ARG_INPUT, GBM_ARG_OFFSET}}},
	{"ts_timestamptz_offset_bucket", {0, 0, {GBM_ARG_WIDTH, GBM_ARG_INPUT, GBM_ARG_OFFSET}}},
	{"ts_timestamptz_timezone_bucket",
     {0, ZONED, {GBM_ARG_WIDTH, GBM_ARG_INPUT, GBM_ARG_ZONE, GBM_ARG_OPTIONAL_ORIGIN}}},
};

static char *
text_of(HeapTuple function, AttrNumber attribute)
{
	bool isnull;
	Datum value = SysCacheGetAttr(PROCOID, function, attribute, &isnull);

	return isnull ? pstrdup("") : TextDatumGetCString(value);
}

/*
 * Anyone can name a function time_bucket, so it is known by the code that it calls.  Only a
 * superuser can declare a function in C.
 */
static char *
timescale_symbol(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	char *symbol = NULL;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	if (((Form_pg_proc) GETSTRUCT(tuple))->prolang == ClanguageId)
	{
		const char *path = text_of(tuple, Anum_pg_proc_probin);
		const char *slash = last_dir_separator(path);

		if (strncmp(slash ? slash + 1 : path, TIMESCALE_LIBRARY, strlen(TIMESCALE_LIBRARY)) == 0)
			symbol = text_of(tuple, Anum_pg_proc_prosrc);
	}
	ReleaseSysCache(tuple);
	return symbol;
}

const GbmStepForm *
gbm_find_step_form(Oid function, int input_arg)
{
	const char *symbol = function >= FirstNormalObjectId ? timescale_symbol(function) : NULL;

	for (size_t i = 0; symbol != NULL && i < lengthof(timescale_forms); i++)
	{
		const GbmStepForm *form = &timescale_forms[i].form;

		if (strcmp(timescale_forms[i].symbol, symbol) == 0 &&
		    form->args[input_arg] == GBM_ARG_INPUT)
			return form;
	}
	for (size_t i = 0; i < lengthof(step_forms); i++)
	{
		if (step_forms[i].function == function && step_forms[i].args[input_arg] == GBM_ARG_INPUT)
			return &step_forms[i];
	}
	return NULL;
}
