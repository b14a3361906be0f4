/*
 * decimals.c
 *	  Sums, products, quotients and rounding of scaled integers.
 */
#include "postgres.h"

#include "utils/numeric.h"

#include "query/value/decimals.h"

/* Far below the scales at which PostgreSQL starts to round products and quotients */
#define MAX_SCALE 200

/* PostgreSQL keeps a numeric in digits of four decimals, on which a quotient's scale depends. */
#define BASE_DECIMALS 4
#define MAX_STEPS (GBM_DECIMAL_DIGITS / BASE_DECIMALS + 2)

/* The product of two remainders by a divisor up to this is a quantity. */
#define MAX_ROUNDING_DIVISOR PG_INT32_MAX

GbmNumber
gbm_decimal_number(const GbmQuantity *units, int scale, int display_scale)
{
	return (GbmNumber){.type = NUMERICOID,
	                   .value = units,
	                   .details[GBM_DISPLAY_SCALE] = gbm_quantity_constant(display_scale),
	                   .scale = scale};
}

static GbmNumber
give_up(GbmProof *proof)
{
	return gbm_decimal_number(gbm_give_up(proof), 0, 0);
}

static GbmNumber
make_decimal(GbmProof *proof, const GbmQuantity *units, int scale, const GbmQuantity *display_scale)
{
	if (scale > MAX_SCALE || display_scale->high > MAX_SCALE)
		return give_up(proof);
	return (GbmNumber){.type = NUMERICOID,
	                   .value = units,
	                   .details[GBM_DISPLAY_SCALE] = display_scale,
	                   .scale = scale};
}

static const GbmQuantity *
shift_left(GbmProof *proof, const GbmQuantity *units, int ndigits)
{
	if (ndigits > GBM_DECIMAL_DIGITS)
		return gbm_confine(proof, units, 0, 0);
	return ndigits > 0 ? gbm_times(proof, units, gbm_powers_of_ten[ndigits]) : units;
}

void
gbm_decimal_align(GbmProof *proof, GbmNumber *a, GbmNumber *b)
{
	int scale = Max(a->scale, b->scale);

	a->value = shift_left(proof, a->value, scale - a->scale);
	b->value = shift_left(proof, b->value, scale - b->scale);
	a->scale = b->scale = scale;
}

GbmNumber
gbm_decimal_add(GbmProof *proof, GbmNumber a, GbmNumber b, bool subtracts)
{
	gbm_decimal_align(proof, &a, &b);
	return make_decimal(
		proof, (subtracts ? gbm_subtract : gbm_add)(proof, a.value, b.value), a.scale,
		gbm_greatest(proof, a.details[GBM_DISPLAY_SCALE], b.details[GBM_DISPLAY_SCALE]));
}

GbmNumber
gbm_decimal_multiply(GbmProof *proof, GbmNumber a, GbmNumber b)
{
	return make_decimal(proof, gbm_multiply(proof, a.value, b.value), a.scale + b.scale,
	                    gbm_add(proof, a.details[GBM_DISPLAY_SCALE], b.details[GBM_DISPLAY_SCALE]));
}

/* The least whole number that is not below digit * 10^exponent.  It may be no quantity. */
static int128
ceiling_of(int64 digit, int exponent)
{
	if (exponent > GBM_DECIMAL_DIGITS)
		return (int128) GBM_MAX_QUANTITY + 1;
	if (exponent >= 0)
		return (int128) digit * gbm_powers_of_ten[exponent];
	return (digit - 1) / gbm_powers_of_ten[Min(-exponent, GBM_DECIMAL_DIGITS)] + 1;
}

static int
floor_quotient(int dividend, int divisor)
{
	return dividend / divisor - (dividend % divisor < 0);
}

/* The weight of a numeric's first digit in PostgreSQL's base, and that digit. */
static int
leading_digit(int64 magnitude, int scale, int64 *digit)
{
	int exponent = 0;

	while (exponent < GBM_DECIMAL_DIGITS && magnitude >= gbm_powers_of_ten[exponent + 1])
		exponent++;

	int weight = floor_quotient(exponent - scale, BASE_DECIMALS);
	int shift = weight * BASE_DECIMALS + scale;

	*digit =
		shift >= 0 ? magnitude / gbm_powers_of_ten[shift] : magnitude * gbm_powers_of_ten[-shift];
	return weight;
}

/*
 * The decimals that give a quotient 16 significant digits, as select_div_scale() estimates them.
 * That is a step function of the dividend, which falls by four each time that its magnitude reaches
 * (d + 1) * 10000^step, where d is the divisor's first digit.  Zero counts as being at step -1.
 */
static const GbmQuantity *
significant_scale(GbmProof *proof, const GbmNumber *x, const GbmNumber *divisor)
{
	int64 digit;
	int weight = leading_digit(gbm_quantity_magnitude(divisor->value), divisor->scale, &digit);
	const GbmQuantity *magnitude = gbm_abs(proof, x->value);
	int first = -(x->scale / BASE_DECIMALS) - 2; /* a step that every value but zero reaches */
	uint64 edges[MAX_STEPS];
	int nedges = 0;

	for (int next = first + 1;; next++)
	{
		int128 edge = ceiling_of(digit + 1, next * BASE_DECIMALS + x->scale);

		if (edge > magnitude->high)
			break;
		if (edge == 1)
			first = next;
		else
			edges[nedges++] = (uint64) edge;
	}

	const GbmQuantity *step = gbm_plus(proof, gbm_quantity_bucket(magnitude, edges, nedges), first);
	const GbmQuantity *is_zero =
		gbm_plus(proof, gbm_times(proof, gbm_exceeds(magnitude, 0), -1), 1);

	if (first != -1 && magnitude->low == 0)
		step = gbm_quantity_bounded(gbm_add(proof, step, gbm_times(proof, is_zero, -1 - first)),
		                            first, Max(first + nedges, -1));
	return gbm_plus(proof, gbm_times(proof, step, -BASE_DECIMALS),
	                NUMERIC_MIN_SIG_DIGITS + weight * BASE_DECIMALS);
}

static const GbmQuantity *
quotient_scale(GbmProof *proof, const GbmNumber *x, const GbmNumber *divisor)
{
	return gbm_greatest(
		proof, significant_scale(proof, x, divisor),
		gbm_greatest(proof, x->details[GBM_DISPLAY_SCALE], divisor->details[GBM_DISPLAY_SCALE]));
}

/*
 * PostgreSQL rounds |x| 10^e / d to a whole number, where e follows from the row's display scale.
 * That adds (h - (|x| 10^e + h) mod d) / d, for h = d / 2, and the remainder needs only 10^e mod d.
 */
static GbmNumber
rounded_quotient(GbmProof *proof, GbmNumber x, GbmNumber divisor)
{
	const GbmQuantity *display_scale = quotient_scale(proof, &x, &divisor);
	const GbmQuantity *units = gbm_times(proof, x.value, divisor.value->low < 0 ? -1 : 1);
	int64 d = gbm_quantity_magnitude(divisor.value);
	int scale = x.scale - divisor.scale;
	int most = (int) display_scale->high;
	int ndigits = GBM_DECIMAL_DIGITS;

	for (; d % 10 == 0; d /= 10)
		scale++;
	if (d > MAX_ROUNDING_DIVISOR || most > MAX_SCALE || most < scale)
		return give_up(proof);
	while (gbm_powers_of_ten[ndigits] > GBM_MAX_QUANTITY / d)
		ndigits--;
	display_scale = gbm_confine(proof, display_scale, Max(scale, most - ndigits), most);

	int64 *remainders = palloc0((most + 1) * sizeof(int64));
	int64 *weights = palloc0((most + 1) * sizeof(int64));
	int64 remainder = 1;

	for (int shown = scale; shown <= most; shown++, remainder = remainder * 10 % d)
	{
		if (shown < Max(0, most - ndigits))
			continue;
		remainders[shown] = remainder;
		weights[shown] = gbm_powers_of_ten[most - shown];
	}

	const GbmQuantity *shifted = gbm_multiply(proof, gbm_remainder(proof, gbm_abs(proof, units), d),
	                                          gbm_quantity_table(display_scale, remainders));
	const GbmQuantity *added = gbm_plus(
		proof, gbm_times(proof, gbm_remainder(proof, gbm_plus(proof, shifted, d / 2), d), -1),
		d / 2);
	const GbmQuantity *weight =
		gbm_multiply(proof, gbm_quantity_table(display_scale, weights), gbm_sign(proof, units));
	GbmNumber quotient = make_decimal(proof, units, most, display_scale);

	quotient.rounding = (GbmRounding){gbm_multiply(proof, added, weight), most - scale, d};
	return quotient;
}

GbmNumber
gbm_decimal_divide(GbmProof *proof, GbmNumber x, GbmNumber divisor, bool may_round)
{
	int ndigits = gbm_reciprocal_digits(divisor.value->low);

	if (ndigits < 0)
		return may_round && divisor.value->low != 0 ? rounded_quotient(proof, x, divisor)
		                                            : give_up(proof);

	int scale = x.scale + ndigits - divisor.scale;
	const GbmQuantity *units =
		gbm_times(proof, x.value, gbm_powers_of_ten[ndigits] / divisor.value->low);

	return make_decimal(
		proof, shift_left(proof, units, -scale), Max(scale, 0),
		gbm_confine(proof, quotient_scale(proof, &x, &divisor), scale, GBM_MAX_QUANTITY));
}

GbmNumber
gbm_decimal_round(GbmProof *proof, GbmNumber x, int64 ndecimals, bool truncates)
{
	if (ndecimals > MAX_SCALE || ndecimals < x.scale - GBM_DECIMAL_DIGITS)
		return give_up(proof);

	int shown = Max((int) ndecimals, 0);

	if (ndecimals >= x.scale)
		return gbm_decimal_number(x.value, x.scale, shown);

	int64 power = gbm_powers_of_ten[x.scale - (int) ndecimals];
	const GbmQuantity *units = x.value;

	if (!truncates)
	{
		const GbmQuantity *is_positive =
			units->low >= 0 ? gbm_quantity_constant(1) : gbm_exceeds(units, 0);

		units = gbm_add(proof, units,
		                gbm_plus(proof, gbm_times(proof, is_positive, power), -power / 2));
	}
	units = shift_left(proof, gbm_quantity_divide(units, power), (int) -ndecimals);
	return gbm_decimal_number(units, shown, shown);
}

/* A typmod has the precision in its upper half, and the signed scale in its low 11 bits. */
GbmNumber
gbm_decimal_fit(GbmProof *proof, GbmNumber x, int32 typmod)
{
	if (typmod < VARHDRSZ)
		return x;

	int precision = (typmod - VARHDRSZ) >> 16 & 0xFFFF;
	int scale = (((typmod - VARHDRSZ) & 0x7FF) ^ 0x400) - 0x400;
	GbmNumber rounded = gbm_decimal_round(proof, x, scale, false);
	int ndigits = precision - scale + rounded.scale;

	if (ndigits <= GBM_DECIMAL_DIGITS)
	{
		int64 most = gbm_powers_of_ten[Max(ndigits, 0)] - 1;

		rounded.value = gbm_confine(proof, rounded.value, -most, most);
	}
	return rounded;
}
