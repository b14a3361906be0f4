/*
 * bin.c
 *	  Recognises a rounding of a column that may be cast, shifted and then scaled.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "query/match/bin.h"
#include "query/match/harmless.h"

#define MAX_DIGITS 1e14
#define MAX_CONSTANT 1e12
#define MIN_CONSTANT 1e-9
#define MIN_NUMBER 1e-200
#define MAX_WIDTH_BUCKETS 100000

static const Oid roundings[] = {F_FLOOR_NUMERIC, F_FLOOR_FLOAT8,    F_CEIL_NUMERIC,
                                F_CEIL_FLOAT8,   F_CEILING_NUMERIC, F_CEILING_FLOAT8,
                                F_ROUND_NUMERIC, F_ROUND_FLOAT8,    F_TRUNC_NUMERIC,
                                F_TRUNC_FLOAT8,  InvalidOid};
static const Oid integer_divisions[] = {F_INT2DIV,  F_INT4DIV,  F_INT8DIV,
                                        F_INT24DIV, F_INT84DIV, InvalidOid};
static const Oid width_buckets[] = {F_WIDTH_BUCKET_FLOAT8_FLOAT8_FLOAT8_INT4,
                                    F_WIDTH_BUCKET_NUMERIC_NUMERIC_NUMERIC_INT4, InvalidOid};
static const Oid divisions[] = {F_NUMERIC_DIV, F_FLOAT8DIV, F_FLOAT48DIV, InvalidOid};
static const Oid products[] = {F_NUMERIC_MUL, F_FLOAT8MUL, F_FLOAT48MUL, InvalidOid};
static const Oid shifts[] = {F_NUMERIC_ADD, F_NUMERIC_SUB, F_FLOAT8PL, F_FLOAT8MI,
                             F_FLOAT48PL,   F_FLOAT48MI,   InvalidOid};
static const Oid casts[] = {F_NUMERIC_INT2, F_NUMERIC_INT4, F_NUMERIC_INT8,  F_FLOAT8_INT2,
                            F_FLOAT8_INT4,  F_FLOAT8_INT8,  F_FLOAT8_FLOAT4, F_FLOAT8_NUMERIC,
                            F_INT8_INT2,    F_INT8_INT4,    F_INT4_INT2,     InvalidOid};

/* The arguments, if the expression calls one of the functions.  Otherwise NIL. */
static List *
arguments_of(Node *expr, const Oid *functions)
{
	GbmCallExpr call;

	if ((!IsA(expr, FuncExpr) && !IsA(expr, OpExpr)) || !gbm_as_call(expr, &call))
		return NIL;
	while (OidIsValid(*functions) && *functions != call.function)
		functions++;
	return OidIsValid(*functions) ? call.args : NIL;
}

static double
as_double(Oid type, Datum value)
{
	switch (type)
	{
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
			return DatumGetInt32(value);
		case INT8OID:
			return (double) DatumGetInt64(value);
		case FLOAT4OID:
			return DatumGetFloat4(value);
		case FLOAT8OID:
			return DatumGetFloat8(value);
		default:
			return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
	}
}

/* The value of a literal of modest size, whose decimals the bin then notes.  Otherwise NaN. */
static double
take_constant(GbmBin *bin, const Node *node)
{
	const Const *constant = (const Const *) node;

	if (!IsA(node, Const) || constant->constisnull)
		return NAN;

	double number = as_double(getBaseType(constant->consttype), constant->constvalue);

	if (!(fabs(number) <= MAX_CONSTANT) || (number != 0 && fabs(number) < MIN_CONSTANT))
		return NAN;
	if (getBaseType(constant->consttype) == NUMERICOID)
		bin->scale = Max(bin->scale,
		                 DatumGetInt32(DirectFunctionCall1(numeric_scale, constant->constvalue)));
	return number;
}

static Node *
match_scaling(GbmBin *bin, Node *expr)
{
	List *args;

	if ((args = arguments_of(expr, divisions)) != NIL)
		bin->per_unit = 1 / take_constant(bin, lsecond(args));
	else if ((args = arguments_of(expr, products)) != NIL)
		bin->per_unit = take_constant(bin, lsecond(args));
	return args != NIL ? linitial(args) : expr;
}

static Node *
match_width_bucket(GbmBin *bin, List *args)
{
	double low = take_constant(bin, lsecond(args));
	double high = take_constant(bin, lthird(args));
	double count = take_constant(bin, lfourth(args));

	bin->per_unit = count >= 1 && count <= MAX_WIDTH_BUCKETS ? count / (high - low) : NAN;
	bin->max_bins = count + 2;
	bin->shift = fabs(low) + fabs(high);
	bin->factor = count;
	return linitial(args);
}

/* Takes off the steps of a bin, from the outside in, and returns what is left.  Or NULL. */
static Node *
match_steps(GbmBin *bin, Node *expr)
{
	List *args;

	if ((args = arguments_of(expr, width_buckets)) != NIL)
		return match_width_bucket(bin, args);
	if ((args = arguments_of(expr, integer_divisions)) != NIL)
	{
		bin->per_unit = 1 / take_constant(bin, lsecond(args));
		bin->factor = 0; /* exact for any integer */
		return linitial(args);
	}
	if ((args = arguments_of(expr, roundings)) == NIL)
		return NULL;
	expr = match_scaling(bin, linitial(args));
	if ((args = arguments_of(expr, shifts)) == NIL)
		return expr;
	bin->shift = fabs(take_constant(bin, lsecond(args)));
	return linitial(args);
}

GbmBin *
gbm_bin_match(const GbmScope *scope, Node *expr)
{
	GbmBin bin = {.per_unit = 1, .max_bins = INFINITY, .factor = 1};
	Node *column = match_steps(&bin, expr);

	if (column == NULL || !(bin.per_unit > 0) || isinf(bin.per_unit) || isnan(bin.shift))
		return NULL;
	while (!gbm_scope_find_scalar(scope, column, &bin.ref))
	{
		List *args = arguments_of(column, casts);

		if (args == NIL)
			return NULL;
		column = linitial(args);
	}
	bin.column = column;
	bin.type = getBaseType(exprType(column));

	/* Another operator class of the type might order its values in another way. */
	if (scope->indexes[bin.ref.index]->relation->rd_opcintype[bin.ref.column] != bin.type ||
	    gbm_scope_type(scope, bin.ref)->compare.fn_oid !=
	        lookup_type_cache(bin.type, TYPECACHE_CMP_PROC)->cmp_proc)
		return NULL;
	return memcpy(palloc(sizeof(GbmBin)), &bin, sizeof(GbmBin));
}

double
gbm_bin_number(const GbmBin *bin, Datum value)
{
	return as_double(bin->type, value);
}

bool
gbm_bin_is_safe(const GbmBin *bin, double number, int scale)
{
	double digits = (fabs(number) + bin->shift) * bin->factor * pow(10, Max(scale, bin->scale));

	return digits <= MAX_DIGITS && (number == 0 || fabs(number) >= MIN_NUMBER);
}
