/*
 * floats.c
 *	  Carries the bounds and exponents of floats through their operations.
 *
 * Rounding keeps order, so an operation on the operands' bounds gives the bounds of its result.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "port/pg_bitutils.h"

#include "query/value/floats.h"

#define SIGN_BIT (UINT64CONST(1) << 63)

/* A double holds every integer up to this. */
#define MAX_EXACT_INTEGER (INT64CONST(1) << DBL_MANT_DIG)

int64
gbm_rank_of_double(double value)
{
	return (int64) (gbm_value_of_double(value) - SIGN_BIT);
}

double
gbm_double_of_rank(int64 rank)
{
	return gbm_double_of_value((uint64) rank + SIGN_BIT);
}

static int
fraction_bits(Oid type)
{
	return (type == FLOAT4OID ? FLT_MANT_DIG : DBL_MANT_DIG) - 1;
}

/* The engine's terms take and give ordered bits, for which no bounds are kept. */
static const GbmQuantity *
bits_of(const GbmQuantity *rank)
{
	return gbm_quantity_offset(rank, SIGN_BIT, -GBM_MAX_QUANTITY, GBM_MAX_QUANTITY);
}

static const GbmQuantity *
apply(GbmTermOp op, const GbmQuantity *a, const GbmQuantity *b)
{
	return gbm_quantity_term((GbmTerm){.op = op}, a, b, -GBM_MAX_QUANTITY, GBM_MAX_QUANTITY);
}

static GbmNumber
make_float(Oid type, const GbmQuantity *bits, double low, double high, int least_exponent)
{
	return (GbmNumber){.type = type,
	                   .value = gbm_quantity_offset(bits, SIGN_BIT, gbm_rank_of_double(low),
	                                                gbm_rank_of_double(high)),
	                   .unit_exponent = least_exponent - fraction_bits(type),
	                   .least_exponent = least_exponent};
}

static GbmNumber
give_up(GbmProof *proof, Oid type)
{
	return (GbmNumber){.type = type, .value = gbm_give_up(proof)};
}

static bool
is_usual(double value)
{
	return value == 0 || (isfinite(value) && ilogb(value) >= GBM_LEAST_FLOAT_EXPONENT &&
	                      ilogb(value) < GBM_FLOAT_END_EXPONENT);
}

/* Zero bounds nothing, so it gets the highest exponent. */
static int
exponent_of(double value)
{
	return value == 0 ? GBM_FLOAT_END_EXPONENT : ilogb(value);
}

GbmNumber
gbm_float_constant(GbmProof *proof, Oid type, double value)
{
	if (!is_usual(value))
		return give_up(proof, type);

	int exponent = exponent_of(value);
	int last_bit = exponent - fraction_bits(FLOAT8OID);
	uint64 mantissa = (uint64) ldexp(fabs(value), -last_bit);

	return (GbmNumber){.type = type,
	                   .value = gbm_quantity_constant(gbm_rank_of_double(value)),
	                   .unit_exponent =
	                       value == 0 ? exponent : last_bit + pg_rightmost_one_pos64(mantissa),
	                   .least_exponent = exponent,
	                   .has_negative_zero = gbm_rank_of_double(value) == GBM_RANK_OF_NEGATIVE_ZERO};
}

GbmNumber
gbm_float_of_bits(Oid type, const GbmQuantity *bits, double low, double high, double least)
{
	if (type == FLOAT4OID)
		bits = apply(GBM_TERM_SINGLE_TO_DOUBLE, bits, NULL);
	return make_float(type, bits, low, high, exponent_of(least));
}

/* PostgreSQL raises an error if a value overflows a real, or if a nonzero one becomes zero. */
static GbmNumber
narrow(GbmProof *proof, GbmNumber x)
{
	if (x.least_exponent < FLT_MIN_EXP && !gbm_quantity_is_null(x.value))
		return give_up(proof, FLOAT4OID);
	x.value =
		gbm_confine(proof, x.value, gbm_rank_of_double(-FLT_MAX), gbm_rank_of_double(FLT_MAX));

	const GbmQuantity *single = apply(GBM_TERM_DOUBLE_TO_SINGLE, bits_of(x.value), NULL);
	GbmNumber real = make_float(FLOAT4OID, apply(GBM_TERM_SINGLE_TO_DOUBLE, single, NULL),
	                            (float) gbm_double_of_rank(x.value->low),
	                            (float) gbm_double_of_rank(x.value->high), x.least_exponent);

	real.unit_exponent = Max(real.unit_exponent, x.unit_exponent);
	real.has_negative_zero = x.has_negative_zero;
	return real;
}

static GbmNumber
double_of_integer(const GbmQuantity *integer)
{
	GbmNumber number = make_float(FLOAT8OID, apply(GBM_TERM_INTEGER_TO_DOUBLE, integer, NULL),
	                              (double) integer->low, (double) integer->high, 0);

	number.unit_exponent = 0;
	return number;
}

GbmNumber
gbm_float_cast(GbmProof *proof, GbmNumber x, Oid type)
{
	GbmNumberClass from = gbm_number_class(x.type);
	int scale = x.scale;

	/* The result may be rounded only once, so any step before the last must be exact. */
	if (from == GBM_NUMBER_DECIMAL || (from == GBM_NUMBER_INTEGER && type == FLOAT4OID))
		x.value = gbm_confine(proof, x.value, -MAX_EXACT_INTEGER, MAX_EXACT_INTEGER);
	if (from != GBM_NUMBER_FLOAT)
		x = double_of_integer(x.value);
	if (scale > GBM_DECIMAL_DIGITS)
		return give_up(proof, type);
	if (scale > 0)
		x = gbm_float_operate(proof, GBM_TERM_FLOAT_DIVIDE, x,
		                      gbm_float_constant(proof, type, (double) gbm_powers_of_ten[scale]),
		                      type);
	x.type = FLOAT8OID;
	return type == FLOAT4OID ? narrow(proof, x) : x;
}

static void
find_bounds(GbmTermOp op, const GbmQuantity *a, const GbmQuantity *b, int64 *low, int64 *high)
{
	*low = PG_INT64_MAX;
	*high = PG_INT64_MIN;
	for (int corner = 0; corner < 4; corner++)
	{
		uint64 bits = gbm_term_float(op, (uint64) (corner & 1 ? a->low : a->high) + SIGN_BIT,
		                             (uint64) (corner & 2 ? b->low : b->high) + SIGN_BIT);

		*low = Min(*low, (int64) (bits - SIGN_BIT));
		*high = Max(*high, (int64) (bits - SIGN_BIT));
	}
}

static bool
is_sum(GbmTermOp op)
{
	return op == GBM_TERM_FLOAT_ADD || op == GBM_TERM_FLOAT_SUBTRACT;
}

/* A sum of values with opposite signs can be as small as their last bits. */
static int
least_exponent_of(GbmTermOp op, const GbmNumber *a, const GbmNumber *b)
{
	if (op == GBM_TERM_FLOAT_MULTIPLY)
		return a->least_exponent + b->least_exponent;
	if (op == GBM_TERM_FLOAT_DIVIDE)
		return a->least_exponent - b->least_exponent - 1;
	if (op == GBM_TERM_FLOAT_ADD && a->value->low >= 0 && b->value->low >= 0)
		return Min(a->least_exponent, b->least_exponent);
	return Min(a->unit_exponent, b->unit_exponent);
}

GbmNumber
gbm_float_operate(GbmProof *proof, GbmTermOp op, GbmNumber a, GbmNumber b, Oid type)
{
	int64 low;
	int64 high;

	if (gbm_quantity_is_null(a.value) || gbm_quantity_is_null(b.value))
		return (GbmNumber){.type = type, .value = gbm_quantity_null()};
	if (op == GBM_TERM_FLOAT_DIVIDE && gbm_double_of_rank(b.value->low) == 0)
		return give_up(proof, type);
	find_bounds(op, a.value, b.value, &low, &high);

	int least_exponent = Min(least_exponent_of(op, &a, &b), GBM_FLOAT_END_EXPONENT);

	if (least_exponent < GBM_LEAST_FLOAT_EXPONENT || !is_usual(gbm_double_of_rank(low)) ||
	    !is_usual(gbm_double_of_rank(high)))
		return give_up(proof, type);

	GbmNumber result =
		make_float(FLOAT8OID, apply(op, bits_of(a.value), bits_of(b.value)),
	               gbm_double_of_rank(low), gbm_double_of_rank(high), least_exponent);

	if (is_sum(op))
		result.unit_exponent = Max(result.unit_exponent, Min(a.unit_exponent, b.unit_exponent));
	else if (op == GBM_TERM_FLOAT_MULTIPLY)
		result.unit_exponent = Max(result.unit_exponent, a.unit_exponent + b.unit_exponent);
	result.has_negative_zero = a.has_negative_zero || (!is_sum(op) && low < 0 && b.value->low <= 0);
	return type == FLOAT4OID ? narrow(proof, result) : result;
}

/* The doubles from 2^52 to 2^53 are the integers, so a sum that lands there is rounded to one. */
const GbmQuantity *
gbm_float_nearest_integer(GbmProof *proof, GbmNumber x)
{
	const double reach = (double) MAX_EXACT_INTEGER / 4;
	const double middle = 3 * reach;

	x.value = gbm_confine(proof, x.value, gbm_rank_of_double(-reach), gbm_rank_of_double(reach));

	GbmNumber sum = gbm_float_operate(proof, GBM_TERM_FLOAT_ADD, x,
	                                  gbm_float_constant(proof, FLOAT8OID, middle), FLOAT8OID);

	return gbm_plus(proof, sum.value, -gbm_rank_of_double(middle));
}

const GbmQuantity *
gbm_float_comparable(GbmProof *proof, const GbmNumber *x)
{
	if (!x->has_negative_zero)
		return x->value;

	/* Adding zero turns minus zero into zero, and changes nothing else. */
	return gbm_float_operate(proof, GBM_TERM_FLOAT_ADD, *x, gbm_float_constant(proof, FLOAT8OID, 0),
	                         FLOAT8OID)
	    .value;
}

int
gbm_float_end_exponent(const GbmNumber *x)
{
	double magnitude = Max(gbm_double_of_rank(x->value->high), -gbm_double_of_rank(x->value->low));

	return magnitude == 0 ? x->unit_exponent : ilogb(magnitude) + 1;
}

/*
 * A tally's doubt about a sum grows with its digits' bounds.  They go by whole bytes, so that
 * segments still agree on them.
 */
const GbmQuantity *
gbm_float_digit(const GbmNumber *x, int exponent, int nbits)
{
	GbmTerm term = {GBM_TERM_FIXED_DOUBLE, (uint32) nbits, (uint64) exponent};
	int nused = (int) TYPEALIGN(BITS_PER_BYTE, Max(gbm_float_end_exponent(x) - exponent, 1));
	int64 most = (int64) ((UINT64CONST(1) << Min(nused, nbits)) - 1);
	int64 low = x->value->low < GBM_RANK_OF_NEGATIVE_ZERO ? -most : 0;
	int64 high = x->value->high > 0 ? most : 0;

	if (x->value->low == x->value->high)
		low = high =
			(int64) gbm_term_fixed((uint64) x->value->low + SIGN_BIT, true, exponent, term.operand);
	return gbm_quantity_term(term, bits_of(x->value), NULL, low, high);
}
