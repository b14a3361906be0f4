/*
 * float_sum.c
 *	  Keeps a sum as a window of 32-bit digits, which widens to take whatever is added.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "utils/float.h"
#include "utils/memutils.h"

#include "compat.h"
#include "aggregate/float_sum.h"
#include "query/value/floats.h"

#define DIGIT_BITS 32
#define DIGIT_BASE (INT64CONST(1) << DIGIT_BITS)

/* The digits that an engine sums are as wide as a quantity allows. */
#define SUMMED_DIGIT_BITS 63

/* What has been among the values */
#define SAW_NAN 1
#define SAW_INFINITY 2
#define SAW_MINUS_INFINITY 4
#define SAW_PLUS_SIGN 8 /* need be right only if the sum is zero */

typedef struct Sum
{
	int32 vl_len_;
	int16 first; /* digits[i] counts units of 2^(32 (first + i)) */
	int16 ndigits;
	int64 saw;

	/* Of the finite values.  Those that an engine has summed count as 0: they are too small. */
	double least;
	double greatest;

	/* Each has its own sign, and is less than the base in magnitude. */
	int64 digits[FLEXIBLE_ARRAY_MEMBER];
} Sum;

static Sum *
make_sum(int first, int ndigits, MemoryContext context)
{
	Size nbytes = offsetof(Sum, digits) + ndigits * sizeof(int64);
	Sum *sum = MemoryContextAllocZero(context, nbytes);

	SET_VARSIZE(sum, nbytes);
	sum->first = (int16) first;
	sum->ndigits = (int16) ndigits;
	return sum;
}

static const Sum *
sum_of(const GbmState *state)
{
	return (const Sum *) DatumGetPointer(state->value);
}

/* Returns a sum that has the digits from first up to end, in place of the given one. */
static Sum *
widen(Sum *sum, int first, int end)
{
	if (sum->ndigits > 0)
	{
		first = Min(first, sum->first);
		end = Max(end, sum->first + sum->ndigits);
	}
	if (end - first == sum->ndigits)
		return sum;

	Sum *wider = make_sum(first, end - first, GetMemoryChunkContext(sum));

	wider->saw = sum->saw;
	wider->least = sum->least;
	wider->greatest = sum->greatest;
	for (int i = 0; i < sum->ndigits; i++)
		wider->digits[sum->first - first + i] = sum->digits[i];
	pfree(sum);
	return wider;
}

/* Adds to one digit, and carries. */
static Sum *
add_at(Sum *sum, int place, int128 number)
{
	for (; number != 0; place++)
	{
		sum = widen(sum, place, place + 1);
		number += sum->digits[place - sum->first];
		sum->digits[place - sum->first] = (int64) (number % DIGIT_BASE);
		number /= DIGIT_BASE;
	}
	return sum;
}

/* Adds number * 2^exponent. */
static Sum *
add_scaled(Sum *sum, int128 number, int exponent)
{
	int shift = (exponent % DIGIT_BITS + DIGIT_BITS) % DIGIT_BITS;
	int place = (exponent - shift) / DIGIT_BITS;
	int64 factor = INT64CONST(1) << shift;

	sum = add_at(sum, place, number % DIGIT_BASE * factor);
	return add_at(sum, place + 1, number / DIGIT_BASE * factor);
}

static Sum *
make_zero(void)
{
	return make_sum(0, 0, CurrentMemoryContext);
}

static int
count_digits(const GbmNumber *number, int nbits)
{
	return Max(1, (gbm_float_end_exponent(number) - number->unit_exponent + nbits - 1) / nbits);
}

void
gbm_float_sum_plan(GbmReading *reading, GbmProof *proof, const GbmNumber *number)
{
	int ndigits = count_digits(number, SUMMED_DIGIT_BITS);

	if (ndigits > GBM_MAX_DIGITS)
	{
		gbm_reading_add(reading, gbm_give_up(proof), GBM_MEASURE_SUM, 0);
		return;
	}
	for (int i = 0; i < ndigits; i++)
	{
		int exponent = number->unit_exponent + i * SUMMED_DIGIT_BITS;

		gbm_reading_add(reading, gbm_float_digit(number, exponent, SUMMED_DIGIT_BITS),
		                GBM_MEASURE_SUM, exponent);
	}

	/* A sum is minus zero if all its values are. */
	if (number->has_negative_zero && number->value->high >= GBM_RANK_OF_NEGATIVE_ZERO)
		gbm_reading_add(reading, number->value, GBM_MEASURE_MAX, 0);
}

void
gbm_float_squares_plan(GbmReading *reading, GbmProof *proof, const GbmNumber *number)
{
	const GbmQuantity *digits[GBM_MAX_DIGITS];
	int ndigits = count_digits(number, GBM_SQUARED_DIGIT_BITS);

	if (ndigits > GBM_MAX_DIGITS)
	{
		gbm_reading_add(reading, gbm_give_up(proof), GBM_MEASURE_SUM, 0);
		return;
	}
	for (int i = 0; i < ndigits; i++)
		digits[i] = gbm_float_digit(number, number->unit_exponent + i * GBM_SQUARED_DIGIT_BITS,
		                            GBM_SQUARED_DIGIT_BITS);
	gbm_reading_add_squares(reading, proof, digits, ndigits, number->unit_exponent);
}

GbmState
gbm_float_sum_of_cell(const GbmReading *reading, const GbmTotal *totals)
{
	Sum *sum = make_zero();

	sum->saw = SAW_PLUS_SIGN;
	for (int i = 0; i < reading->nprobes; i++)
	{
		if (reading->probes[i].flag == GBM_MEASURE_SUM)
			sum = add_scaled(sum, totals[i].value, reading->probes[i].exponent);
		else if (totals[i].value <= GBM_RANK_OF_NEGATIVE_ZERO)
			sum->saw = 0;
	}
	return (GbmState){.count = totals[0].count, .value = PointerGetDatum(sum)};
}

static GbmState
state_of_row(Oid type, Datum datum, bool is_squared)
{
	double value = type == FLOAT4OID ? DatumGetFloat4(datum) : DatumGetFloat8(datum);
	Sum *sum = make_zero();
	int exponent;

	if (!isfinite(value))
		sum->saw = isnan(value) ? SAW_NAN : value > 0 ? SAW_INFINITY : SAW_MINUS_INFINITY;
	else
	{
		int128 mantissa = (int64) ldexp(frexp(value, &exponent), DBL_MANT_DIG);

		exponent -= DBL_MANT_DIG;
		sum->saw = signbit(value) ? 0 : SAW_PLUS_SIGN;
		sum->least = sum->greatest = value;
		sum = is_squared ? add_scaled(sum, mantissa * mantissa, 2 * exponent)
		                 : add_scaled(sum, mantissa, exponent);
	}
	return (GbmState){.count = 1, .value = PointerGetDatum(sum)};
}

GbmState
gbm_float_sum_of_row(Oid type, Datum value)
{
	return state_of_row(type, value, false);
}

GbmState
gbm_float_squares_of_row(Oid type, Datum value)
{
	return state_of_row(type, value, true);
}

void
gbm_float_sum_combine(GbmState *state, const GbmState *part, MemoryContext context)
{
	state->count += part->count;
	if (state->value == 0)
	{
		gbm_state_replace_value(state, part->value, context);
		return;
	}

	const Sum *more = sum_of(part);
	Sum *sum = (Sum *) DatumGetPointer(state->value);

	sum->saw |= more->saw;
	sum->least = Min(sum->least, more->least);
	sum->greatest = Max(sum->greatest, more->greatest);
	for (int i = 0; i < more->ndigits; i++)
		sum = add_at(sum, more->first + i, more->digits[i]);
	state->value = PointerGetDatum(sum);
}

/*
 * The sum's leading bits, over 64 of them, with their exponent.  If more follow, the last is made
 * odd, so that rounding these bits is the same as rounding the whole.
 */
static int128
leading_bits(const Sum *sum, int *exponent)
{
	const int128 enough = (int128) 1 << (2 * DIGIT_BITS);
	int128 bits = 0;
	int i = sum->ndigits;

	while (i > 0 && bits < enough && bits > -enough)
		bits = bits * DIGIT_BASE + sum->digits[--i];
	*exponent = (sum->first + i) * DIGIT_BITS - 1;
	while (i > 0 && sum->digits[i - 1] == 0)
		i--;
	return 2 * bits + (i == 0 ? 0 : sum->digits[i - 1] > 0 ? 1 : -1);
}

/* NaN or an infinity if the values make the sum one, and else 0. */
static double
special_sum(const Sum *sum)
{
	if (sum->saw & SAW_NAN)
		return get_float8_nan();
	if (sum->saw & SAW_INFINITY)
		return sum->saw & SAW_MINUS_INFINITY ? get_float8_nan() : get_float8_infinity();
	return sum->saw & SAW_MINUS_INFINITY ? -get_float8_infinity() : 0;
}

static double
checked(double result)
{
	if (isinf(result))
		float_overflow_error();
	return result;
}

static double
rounded_sum(const Sum *sum, Oid type)
{
	int exponent;
	int128 bits = leading_bits(sum, &exponent);

	if (special_sum(sum) != 0)
		return special_sum(sum);
	return checked(type == FLOAT4OID ? ldexpf((float) bits, exponent)
	                                 : ldexp((double) bits, exponent));
}

Datum
gbm_float_total(const GbmState *sum, Oid type)
{
	double total = rounded_sum(sum_of(sum), type);

	if (total == 0 && !(sum_of(sum)->saw & SAW_PLUS_SIGN))
		total = -0.0;
	return type == FLOAT4OID ? Float4GetDatum((float) total) : Float8GetDatum(total);
}

/* Even for an average, PostgreSQL squares each value's distance from the others. */
static void
check_spread(const Sum *sum)
{
	if (special_sum(sum) == 0)
		checked((sum->greatest - sum->least) * (sum->greatest - sum->least));
}

double
gbm_float_average(const GbmState *sum)
{
	check_spread(sum_of(sum));
	return rounded_sum(sum_of(sum), FLOAT8OID) / (double) sum->count;
}

/* The count times the sum of squares, less the square of the sum, is exact before it is divided. */
double
gbm_float_variance(const GbmState *sum, const GbmState *squares, bool of_sample)
{
	const Sum *linear = sum_of(sum);
	const Sum *square = sum_of(squares);
	Sum *numerator = make_zero();
	int exponent;

	if (!isfinite(gbm_float_average(sum)))
		return get_float8_nan();
	for (int i = 0; i < square->ndigits; i++)
		numerator = add_at(numerator, square->first + i, (int128) square->digits[i] * sum->count);
	for (int i = 0; i < linear->ndigits; i++)
	{
		for (int j = 0; j < linear->ndigits; j++)
			numerator = add_at(numerator, 2 * linear->first + i + j,
			                   -(int128) linear->digits[i] * linear->digits[j]);
	}

	double bits = (double) leading_bits(numerator, &exponent);

	checked(ldexp(bits / (double) sum->count, exponent));
	return ldexp(bits / ((double) sum->count * (double) (sum->count - of_sample)), exponent);
}
