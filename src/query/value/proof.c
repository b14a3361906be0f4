/*
 * proof.c
 *	  Carries bounds through sums and products, and confines operands that are too large.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "query/value/proof.h"

#define HALF_QUANTITY (GBM_MAX_QUANTITY / 2)

/* The greatest number whose square is a quantity */
#define ROOT_QUANTITY INT64CONST(3037000499)

const GbmQuantity *
gbm_give_up(GbmProof *proof)
{
	proof->strays = lappend(proof->strays, gbm_filter_constant(GBM_YES));
	return gbm_quantity_null();
}

static uint64
code_of(const GbmQuantity *x, int64 value)
{
	return (uint64) value - (uint64) x->low;
}

static GbmFilter *
filter_of_codes(const GbmQuantity *x, GbmRanges codes)
{
	if (codes.count == 0 || gbm_quantity_is_null(x))
		return gbm_filter_constant(GBM_NO);
	if (!x->may_be_null && codes.items[0].first == 0 && codes.items[0].last == code_of(x, x->high))
		return gbm_filter_constant(GBM_YES);
	return gbm_quantity_fits(x) ? gbm_filter_quantity(x, codes) : gbm_filter_constant(GBM_MAYBE);
}

static GbmRanges
codes_within(const GbmQuantity *x, int64 low, int64 high)
{
	GbmRanges codes = {0};

	if (Max(low, x->low) <= Min(high, x->high))
		gbm_ranges_add(&codes, code_of(x, Max(low, x->low)), code_of(x, Min(high, x->high)));
	return codes;
}

GbmFilter *
gbm_filter_within(const GbmQuantity *x, int64 low, int64 high)
{
	return filter_of_codes(x, codes_within(x, low, high));
}

void
gbm_exclude(GbmProof *proof, const GbmQuantity *x, GbmRanges codes)
{
	if (codes.count > 0 && !gbm_quantity_is_null(x))
		proof->strays = lappend(proof->strays, filter_of_codes(x, codes));
}

const GbmQuantity *
gbm_confine(GbmProof *proof, const GbmQuantity *x, int64 low, int64 high)
{
	if (low <= x->low && high >= x->high)
		return x;

	GbmRanges usual = codes_within(x, low, high);

	gbm_exclude(proof, x, gbm_ranges_complement(&usual, 0, code_of(x, x->high)));
	return gbm_quantity_bounded(x, low, high);
}

static const GbmQuantity *
confine_magnitude(GbmProof *proof, const GbmQuantity *x, int64 magnitude)
{
	return gbm_confine(proof, x, -magnitude, magnitude);
}

static bool
are_bounds(int128 low, int128 high)
{
	return low >= -GBM_MAX_QUANTITY && high <= GBM_MAX_QUANTITY;
}

/* Puts a constant second, and otherwise the deeper operand first, which keeps the stack low. */
static void
order_operands(const GbmQuantity **a, const GbmQuantity **b)
{
	const GbmQuantity *first = *a;

	if (gbm_quantity_is_constant(*a) || (*b)->depth > (*a)->depth)
	{
		*a = *b;
		*b = first;
	}
}

const GbmQuantity *
gbm_add(GbmProof *proof, const GbmQuantity *a, const GbmQuantity *b)
{
	order_operands(&a, &b);
	if (!are_bounds((int128) a->low + b->low, (int128) a->high + b->high))
	{
		if (!gbm_quantity_is_constant(b))
			b = confine_magnitude(proof, b, HALF_QUANTITY);
		a = gbm_confine(proof, a, -GBM_MAX_QUANTITY - Min(b->low, 0),
		                GBM_MAX_QUANTITY - Max(b->high, 0));
	}
	if (gbm_quantity_is_constant(b))
		return gbm_quantity_offset(a, b->term.constant, a->low + b->low, a->high + b->high);
	return gbm_quantity_term((GbmTerm){.op = GBM_TERM_ADD}, a, b, a->low + b->low,
	                         a->high + b->high);
}

const GbmQuantity *
gbm_subtract(GbmProof *proof, const GbmQuantity *a, const GbmQuantity *b)
{
	if (gbm_quantity_is_constant(a) || gbm_quantity_is_constant(b) ||
	    !are_bounds((int128) a->low - b->high, (int128) a->high - b->low))
		return gbm_add(proof, a, gbm_times(proof, b, -1));
	return gbm_quantity_term((GbmTerm){.op = GBM_TERM_SUBTRACT}, a, b, a->low - b->high,
	                         a->high - b->low);
}

const GbmQuantity *
gbm_multiply(GbmProof *proof, const GbmQuantity *a, const GbmQuantity *b)
{
	if ((int128) gbm_quantity_magnitude(a) * gbm_quantity_magnitude(b) > GBM_MAX_QUANTITY)
	{
		/* The larger operand gives way, unless it is a constant. */
		bool a_stays =
			gbm_quantity_is_constant(a) ||
			(!gbm_quantity_is_constant(b) && gbm_quantity_magnitude(a) < gbm_quantity_magnitude(b));
		const GbmQuantity *other = a_stays ? b : a;

		b = a_stays ? a : b;
		if (!gbm_quantity_is_constant(b))
			b = confine_magnitude(proof, b, ROOT_QUANTITY);
		a = confine_magnitude(proof, other, GBM_MAX_QUANTITY / Max(gbm_quantity_magnitude(b), 1));
	}
	order_operands(&a, &b);
	if (gbm_quantity_is_constant(b) && b->low == 1)
		return a;

	int64 corners[] = {a->low * b->low, a->low * b->high, a->high * b->low, a->high * b->high};

	return gbm_quantity_term((GbmTerm){.op = GBM_TERM_MULTIPLY}, a, b,
	                         Min(Min(corners[0], corners[1]), Min(corners[2], corners[3])),
	                         Max(Max(corners[0], corners[1]), Max(corners[2], corners[3])));
}

const GbmQuantity *
gbm_plus(GbmProof *proof, const GbmQuantity *x, int64 addend)
{
	return gbm_add(proof, x, gbm_quantity_constant(addend));
}

const GbmQuantity *
gbm_times(GbmProof *proof, const GbmQuantity *x, int64 factor)
{
	return gbm_multiply(proof, x, gbm_quantity_constant(factor));
}

const GbmQuantity *
gbm_sign(GbmProof *proof, const GbmQuantity *x)
{
	if (x->low >= 0)
		return gbm_quantity_constant(1);
	return gbm_plus(proof, gbm_quantity_compare(x, gbm_quantity_constant(0)), -1);
}

const GbmQuantity *
gbm_abs(GbmProof *proof, const GbmQuantity *x)
{
	return gbm_quantity_bounded(gbm_multiply(proof, x, gbm_sign(proof, x)), 0, GBM_MAX_QUANTITY);
}

const GbmQuantity *
gbm_exceeds(const GbmQuantity *x, int64 bound)
{
	return gbm_quantity_divide(gbm_quantity_compare(x, gbm_quantity_constant(bound)), 2);
}

const GbmQuantity *
gbm_greatest(GbmProof *proof, const GbmQuantity *a, const GbmQuantity *b)
{
	if (a->low >= b->high)
		return gbm_quantity_masked(a, b);
	if (b->low >= a->high)
		return gbm_quantity_masked(b, a);
	order_operands(&a, &b);

	const GbmQuantity *lead = gbm_subtract(proof, a, b);
	const GbmQuantity *greatest =
		gbm_add(proof, gbm_multiply(proof, lead, gbm_exceeds(lead, 0)), b);

	return gbm_quantity_bounded(greatest, Max(a->low, b->low), Max(a->high, b->high));
}

const GbmQuantity *
gbm_remainder(GbmProof *proof, const GbmQuantity *x, int64 divisor)
{
	int64 low = Max(Min(x->low, 0), 1 - divisor);
	int64 high = Min(Max(x->high, 0), divisor - 1);

	if (gbm_quantity_magnitude(x) < divisor)
		return x;
	if (gbm_quantity_is_constant(x))
		return gbm_quantity_constant(x->low % divisor);
	if (x->low >= 0 && divisor > 1 && (divisor & (divisor - 1)) == 0)
		return gbm_quantity_term(
			(GbmTerm){GBM_TERM_BITS, pg_leftmost_one_pos64((uint64) divisor), 0}, x, NULL, low,
			high);
	return gbm_quantity_term((GbmTerm){.op = GBM_TERM_SUBTRACT}, x,
	                         gbm_times(proof, gbm_quantity_divide(x, divisor), divisor), low, high);
}
