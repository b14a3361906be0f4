/*
 * decimal_sum.c
 *	  Adds in 128 bits while the parts agree in scale and fit, and in numerics otherwise.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "compat.h"
#include "aggregate/decimal_sum.h"
#include "internals/numeric_layout.h"

/* Two sums below this can be added. */
#define HALF_SUM ((int128) 1 << 126)

static Datum
numeric_of_int64(int64 number)
{
	return NumericGetDatum(int64_to_numeric(number));
}

static Datum
add(Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_add, a, b);
}

static Datum
subtract(Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_sub, a, b);
}

static Datum
multiply(Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_mul, a, b);
}

static Datum
rounded(Datum number, int ndecimals)
{
	return DirectFunctionCall2(numeric_round, number, Int32GetDatum(ndecimals));
}

static int
display_scale_of(Datum number)
{
	return DatumGetInt32(DirectFunctionCall1(numeric_scale, number));
}

static bool
is_greater(Datum a, Datum b)
{
	return DatumGetBool(DirectFunctionCall2(numeric_gt, a, b));
}

static bool
is_finite(Datum number)
{
	return !numeric_is_nan(DatumGetNumeric(number)) && !numeric_is_inf(DatumGetNumeric(number));
}

/* digit / 10^scale */
static Datum
fraction(int64 digit, int scale)
{
	return NumericGetDatum(int64_div_fast_to_numeric(digit, scale));
}

static Datum
numeric_of_int128(int128 number)
{
	const int64 base = INT64CONST(1000000000000000000);
	Datum low = numeric_of_int64((int64) (number % base));

	if (number > -base && number < base)
		return low;
	return add(multiply(numeric_of_int128(number / base), numeric_of_int64(base)), low);
}

static Datum
short_numeric(int64 units, int scale)
{
	struct varlena *number = palloc(VARHDRSZ + GBM_DECIMAL_IMAGE_BYTES);

	SET_VARSIZE(number,
	            VARHDRSZ + gbm_decimal_write(units, scale, scale, (uint8 *) VARDATA(number)));
	return PointerGetDatum(number);
}

Datum
gbm_numeric_of(int128 units, int scale, int display_scale)
{
	int64 limit = gbm_powers_of_ten[GBM_DECIMAL_DIGITS];

	if (scale == display_scale && scale <= GBM_DECIMAL_DIGITS && units > -limit && units < limit)
		return short_numeric((int64) units, scale);

	Datum number = numeric_of_int128(units);

	if (scale > 0)
		number = multiply(number, fraction(1, scale));
	return scale == display_scale ? number : rounded(number, display_scale);
}

Datum
gbm_decimal_total(const GbmState *state)
{
	Datum sum = gbm_numeric_of(state->sum, state->scale, state->display_scale);

	return state->value != 0 ? add(sum, state->value) : sum;
}

void
gbm_decimal_sum_plan(GbmReading *reading, GbmProof *proof, const GbmNumber *number)
{
	const GbmQuantity *display_scale = number->details[GBM_DISPLAY_SCALE];

	gbm_reading_add(reading, number->value, GBM_MEASURE_SUM, 0);
	if (display_scale == NULL)
		return;
	gbm_reading_add(reading,
	                display_scale->low == display_scale->high
	                    ? gbm_quantity_constant(display_scale->low)
	                    : gbm_quantity_masked(display_scale, number->value),
	                GBM_MEASURE_MAX, 0);
	if (number->rounding.residue != NULL)
		gbm_reading_add(reading, number->rounding.residue, GBM_MEASURE_SUM, 0);
}

/* Each row's quotient is a whole number of units, so the division leaves nothing over. */
static Datum
sum_of_rounded(const GbmReading *reading, const GbmTotal *totals)
{
	Datum shifted = DirectFunctionCall2(numeric_div_trunc, numeric_of_int128(totals[0].value),
	                                    fraction(1, reading->rounding.shift));
	Datum units =
		DirectFunctionCall2(numeric_div_trunc, add(shifted, numeric_of_int128(totals[2].value)),
	                        numeric_of_int64(reading->rounding.divisor));

	return rounded(multiply(units, fraction(1, reading->scale)), (int) totals[1].value);
}

GbmState
gbm_decimal_sum_of_cell(const GbmReading *reading, const GbmTotal *totals)
{
	if (reading->rounding.residue != NULL)
		return (GbmState){.count = totals[0].count, .value = sum_of_rounded(reading, totals)};
	return (GbmState){.count = totals[0].count,
	                  .sum = totals[0].value,
	                  .scale = (int16) reading->scale,
	                  .display_scale = (int16) (reading->nprobes > 1 ? totals[1].value : 0)};
}

GbmState
gbm_decimal_sum_of_row(Oid type, Datum value)
{
	if (type == NUMERICOID)
		return (GbmState){.count = 1, .value = value};
	return (GbmState){.count = 1, .sum = gbm_integer_of(type, value)};
}

void
gbm_decimal_squares_plan(GbmReading *reading, GbmProof *proof, const GbmNumber *number)
{
	const int64 base = INT64CONST(1) << GBM_SQUARED_DIGIT_BITS;
	const GbmQuantity *digits[GBM_MAX_DIGITS];
	const GbmQuantity *rest = number->value;
	int ndigits = 0;

	for (; gbm_quantity_magnitude(rest) > base; rest = gbm_quantity_divide(rest, base))
		digits[ndigits++] = gbm_remainder(proof, rest, base);
	digits[ndigits++] = rest;
	gbm_reading_add_squares(reading, proof, digits, ndigits, 0);
}

GbmState
gbm_decimal_squares_of_cell(const GbmReading *reading, const GbmTotal *totals)
{
	int16 scale = (int16) (2 * reading->scale);
	GbmState state = {totals[0].count, totals[0].value, scale, scale};

	for (int i = 1; i < reading->nprobes; i++)
	{
		Datum product = multiply(gbm_numeric_of(totals[i].value, scale, scale),
		                         numeric_of_int128((int128) 1 << reading->probes[i].exponent));

		state.value = i > 1 ? add(state.value, product) : product;
	}
	return state;
}

GbmState
gbm_decimal_squares_of_row(Oid type, Datum value)
{
	if (type == NUMERICOID)
		return (GbmState){.count = 1, .value = multiply(value, value)};

	int128 integer = gbm_integer_of(type, value);

	return (GbmState){.count = 1, .sum = integer * integer};
}

static void
add_to_value(GbmState *state, Datum number, MemoryContext context)
{
	gbm_state_replace_value(state, state->value != 0 ? add(state->value, number) : number, context);
}

static bool
has_room(int128 sum)
{
	return sum > -HALF_SUM && sum < HALF_SUM;
}

void
gbm_decimal_sum_combine(GbmState *state, const GbmState *part, MemoryContext context)
{
	state->count += part->count;
	if (part->value != 0)
		add_to_value(state, part->value, context);
	if (part->sum != 0 && state->sum != 0 &&
	    (part->scale != state->scale || !has_room(part->sum) || !has_room(state->sum)))
	{
		add_to_value(state, gbm_numeric_of(state->sum, state->scale, state->display_scale),
		             context);
		state->sum = 0;
	}
	if (part->sum != 0)
		state->scale = part->scale;
	state->sum += part->sum;
	state->display_scale = Max(state->display_scale, part->display_scale);
}

/* These are the steps of numeric_stddev_internal(), each with the same scale. */
Datum
gbm_decimal_variance(const GbmState *sum, const GbmState *squares, bool of_sample)
{
	Datum total = gbm_decimal_total(sum);
	Datum count = numeric_of_int64(sum->count);
	Datum zero = numeric_of_int64(0);

	if (!is_finite(total))
		return subtract(total, total); /* NaN */

	Datum numerator = subtract(multiply(count, gbm_decimal_total(squares)), multiply(total, total));

	if (!is_greater(numerator, zero))
		return zero;
	return DirectFunctionCall2(numeric_div, rounded(numerator, 2 * display_scale_of(total)),
	                           multiply(count, numeric_of_int64(sum->count - of_sample)));
}

/*
 * The root has the variance's scale.  numeric_sqrt() may give more decimals, and rounding those
 * again can go up where rounding the exact root would not.
 */
Datum
gbm_decimal_deviation(Datum variance)
{
	if (!is_finite(variance) || !is_greater(variance, numeric_of_int64(0)))
		return variance;

	int scale = display_scale_of(variance);
	Datum root = rounded(DirectFunctionCall1(numeric_sqrt, variance), scale);
	Datum halfway = subtract(root, fraction(5, scale + 1));

	return is_greater(multiply(halfway, halfway), variance) ? subtract(root, fraction(1, scale))
	                                                        : root;
}
