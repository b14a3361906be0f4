/*
 * naive_term.c
 *	  Terms on one row, with wide integers and the C library's floats in place of shifts.
 */
#include "naive_term.h"

#include <math.h>
#include <stdlib.h>

#define SIGN_64 (UINT64_C(1) << 63)
#define SIGN_32 (UINT32_C(1) << 31)

typedef union Double
{
	uint64_t bits;
	double number;
} Double;

typedef union Single
{
	uint32_t bits;
	float number;
} Single;

static double
double_of(uint64_t x)
{
	return (Double){.bits = x >= SIGN_64 ? x - SIGN_64 : UINT64_MAX - x}.number;
}

static float
single_of(uint32_t x)
{
	return (Single){.bits = x >= SIGN_32 ? x - SIGN_32 : UINT32_MAX - x}.number;
}

static uint64_t
of_double(double number)
{
	uint64_t bits = (Double){.number = isnan(number) ? NAN : number}.bits;

	return bits >= SIGN_64 ? UINT64_MAX - bits : bits + SIGN_64;
}

static uint64_t
of_single(float number)
{
	uint32_t bits = (Single){.number = isnan(number) ? NAN : number}.bits;

	return bits >= SIGN_32 ? UINT32_MAX - bits : bits + SIGN_32;
}

static uint64_t
fixed_part(const GbmTerm *term, uint64_t x)
{
	bool is_double = term->op == GBM_TERM_FIXED_DOUBLE;
	double number = is_double ? double_of(x) : single_of((uint32_t) x);
	bool is_negative = is_double ? x < SIGN_64 : (uint32_t) x < SIGN_32;
	int exponent = -(int) (int64_t) term->constant;

	/* One step down in the exponent makes an ordinary number of it. */
	if (!isfinite(number))
	{
		uint64_t step = UINT64_C(1) << (is_double ? 52 : 23);

		x = is_negative ? x + step : x - step;
		number = is_double ? double_of(x) : single_of((uint32_t) x);
		exponent++;
	}

	double whole = floor(ldexp(fabs(number), exponent));
	uint64_t part = isinf(whole) ? 0 : (uint64_t) fmod(whole, ldexp(1, (int) term->operand));

	return is_negative ? -part : part;
}

static Value
search(const GbmRequest *request, const GbmTerm *term, uint64_t x)
{
	uint64_t count = 0;

	while (count < term->constant && request->edges[term->operand + count] <= x)
		count++;
	if (term->op == GBM_TERM_BUCKET)
		return (Value){.bits = count};
	if (count == 0 || request->edges[term->operand + count - 1] != x)
		return NULL_VALUE;
	return (Value){.bits = count - 1};
}

static uint64_t
arithmetic(const GbmTerm *term, uint64_t a, uint64_t b)
{
	__int128 left = (int64_t) a;
	__int128 right = (int64_t) b;

	switch (term->op)
	{
		case GBM_TERM_DIVIDE:
			return (uint64_t) (right / (__int128) term->constant);
		case GBM_TERM_BITS:
			return b / (UINT64_C(1) << term->constant) % (UINT64_C(1) << term->operand);
		case GBM_TERM_FIXED_DOUBLE:
		case GBM_TERM_FIXED_SINGLE:
			return fixed_part(term, b);
		case GBM_TERM_INTEGER_TO_DOUBLE:
			return of_double((double) right);
		case GBM_TERM_SINGLE_TO_DOUBLE:
			return of_double(single_of((uint32_t) b));
		case GBM_TERM_DOUBLE_TO_SINGLE:
			return of_single((float) double_of(b));
		case GBM_TERM_ADD:
			return (uint64_t) (left + right);
		case GBM_TERM_SUBTRACT:
			return (uint64_t) (left - right);
		case GBM_TERM_MULTIPLY:
			return (uint64_t) (left * right);
		case GBM_TERM_COMPARE:
			return left < right ? 0 : left == right ? 1 : 2;
		case GBM_TERM_FLOAT_ADD:
			return of_double(double_of(a) + double_of(b));
		case GBM_TERM_FLOAT_SUBTRACT:
			return of_double(double_of(a) - double_of(b));
		case GBM_TERM_FLOAT_MULTIPLY:
			return of_double(double_of(a) * double_of(b));
		case GBM_TERM_FLOAT_DIVIDE:
			return of_double(double_of(a) / double_of(b));
		default:
			abort();
	}
}

Value
naive_term(const GbmRequest *request, const GbmTerm *term, Value a, Value b)
{
	switch (term->op)
	{
		case GBM_TERM_CONSTANT:
			return (Value){.bits = term->constant};
		case GBM_TERM_NULL:
			return NULL_VALUE;
		case GBM_TERM_COALESCE:
			return a.is_null ? b : a;
		case GBM_TERM_NULL_IF:
			return !a.is_null && !b.is_null && a.bits == b.bits ? NULL_VALUE : a;
		case GBM_TERM_BUCKET:
		case GBM_TERM_FIND:
			return b.is_null ? b : search(request, term, b.bits);
		default:
			if (b.is_null || (gbm_term_arity(term->op) == 2 && a.is_null))
				return NULL_VALUE;
			return (Value){.bits = arithmetic(term, a.bits, b.bits)};
	}
}
