/*
 * term.h
 *	  Value programs, which compute a column's codes from other columns, and their arithmetic.
 *
 * A value program is a list of terms in postfix order.  Each term takes its operands from a stack
 * and pushes one value, and one value is left at the end.  A value is NULL or 64 bits.
 *
 * Arithmetic wraps, so no term can fail and every row may be computed, whether or not it matches.
 * It is for the backend to prove that nothing wraps where that would matter.  A code is unsigned,
 * so a program for a signed quantity ends by subtracting a lower bound.
 *
 * A float is its bits, made to order as unsigned integers: a positive float's sign bit is flipped,
 * and all bits of a negative one.  A single has the low 32 bits of a value.  Floats round to the
 * nearest, as IEEE 754 says, and every NaN that a term makes is the positive quiet one.
 *
 * The functions here are shared by C and CUDA, so that both engines compute the same bits.
 */
#ifndef GBM_TERM_H
#define GBM_TERM_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define GBM_SHARED_FUNCTION __host__ __device__ inline
#else
#define GBM_SHARED_FUNCTION static inline
#endif

#define GBM_MAX_TERMS 256u     /* of one program */
#define GBM_MAX_VALUE_DEPTH 8u /* of its stack */

/* Below, b is the value on top of the stack and a is the one under it.  x is a sole operand. */
typedef enum GbmTermOp
{
	/* These take nothing.  The column, columns[operand], is stored and not of elements. */
	GBM_TERM_CODE = 1, /* the row's code plus the constant; NULL for a NULL row */
	GBM_TERM_KEY,      /* the same with the code's key, from the column's dictionary */
	GBM_TERM_CONSTANT,
	GBM_TERM_NULL,

	/* These take x, and give NULL if it is NULL. */
	GBM_TERM_DIVIDE, /* signed, toward zero, by the constant, which is from 1 to INT64_MAX */
	GBM_TERM_BITS,   /* x >> constant, unsigned, cut to its low "operand" bits: 1 to 63 */

	/*
	 * Part of a float in fixed point: the whole part of its magnitude over 2^constant, cut to the
	 * low "operand" bits (1 to 63), with the float's sign.  The constant is signed, and within
	 * GBM_MAX_FIXED_EXPONENT of 0.  Parts that cover all bits of some floats add up to their exact
	 * sum.  Infinities and NaNs count as ordinary numbers that have the highest exponent.
	 */
	GBM_TERM_FIXED_DOUBLE,
	GBM_TERM_FIXED_SINGLE,

	GBM_TERM_INTEGER_TO_DOUBLE, /* signed */
	GBM_TERM_SINGLE_TO_DOUBLE,
	GBM_TERM_DOUBLE_TO_SINGLE,

	/* These two search "constant" ascending edges, from edges[operand].  They compare unsigned. */
	GBM_TERM_BUCKET, /* the number of edges at or below x */
	GBM_TERM_FIND,   /* the place among them of the last edge that equals x; NULL if none does */

	GBM_TERM_LOOK_UP, /* the code that maps[operand] has for the key x; NULL if it lacks the key */

	/* These take a and b, and give NULL if either is NULL. */
	GBM_TERM_ADD,
	GBM_TERM_SUBTRACT, /* a - b */
	GBM_TERM_MULTIPLY,
	GBM_TERM_COMPARE,   /* signed: 0 if a < b, 1 if a = b, 2 if a > b */
	GBM_TERM_FLOAT_ADD, /* these four, of doubles */
	GBM_TERM_FLOAT_SUBTRACT,
	GBM_TERM_FLOAT_MULTIPLY,
	GBM_TERM_FLOAT_DIVIDE,

	/* These take a and b, and give one of them or NULL. */
	GBM_TERM_COALESCE, /* a, or b if a is NULL */
	GBM_TERM_NULL_IF,  /* NULL if neither is NULL and a = b; else a */

	/*
	 * b for the rows that satisfy the program at nodes[operand], and a for the others.  So a CASE
	 * starts from its ELSE and goes backward.  That program reads no blocks, masks or elements, and
	 * the columns that it computes have no choice of their own.
	 */
	GBM_TERM_CHOOSE
} GbmTermOp;

#define GBM_MAX_FIXED_EXPONENT 1200

typedef struct GbmTerm
{
	uint32_t op; /* GbmTermOp */
	uint32_t operand;
	uint64_t constant;
} GbmTerm;

/* How many values a term takes from the stack. */
GBM_SHARED_FUNCTION uint32_t
gbm_term_arity(uint32_t op)
{
	return op <= GBM_TERM_NULL ? 0 : op <= GBM_TERM_LOOK_UP ? 1 : 2;
}

GBM_SHARED_FUNCTION uint64_t
gbm_term_divide(uint64_t x, uint64_t divisor)
{
	return (uint64_t) ((int64_t) x / (int64_t) divisor);
}

GBM_SHARED_FUNCTION uint64_t
gbm_term_bits(uint64_t x, uint32_t shift, uint32_t width)
{
	return x >> shift & ((UINT64_C(1) << width) - 1);
}

GBM_SHARED_FUNCTION uint64_t
gbm_term_compare(uint64_t a, uint64_t b)
{
	return (uint64_t) ((int64_t) a >= (int64_t) b) + (uint64_t) ((int64_t) a > (int64_t) b);
}

GBM_SHARED_FUNCTION uint64_t
gbm_term_fixed(uint64_t x, bool is_double, int32_t unit_exponent, uint32_t width)
{
	uint32_t fraction_bits = is_double ? 52 : 23;
	uint32_t exponent_bits = is_double ? 11 : 8;
	bool is_negative = (x >> (fraction_bits + exponent_bits) & 1) == 0;
	uint64_t bits = is_negative ? ~x : x;
	int32_t exponent = (int32_t) gbm_term_bits(bits, fraction_bits, exponent_bits);
	uint64_t mantissa = gbm_term_bits(bits, 0, fraction_bits);

	/* A subnormal has no leading one, and the same scale as the least normal number. */
	if (exponent == 0)
		exponent = 1;
	else
		mantissa |= UINT64_C(1) << fraction_bits;

	int32_t bias = (1 << (exponent_bits - 1)) - 1;
	int32_t shift = exponent - bias - (int32_t) fraction_bits - unit_exponent;
	uint64_t part = 0;

	if (shift > -64 && shift < 64)
		part = gbm_term_bits(shift >= 0 ? mantissa << shift : mantissa >> -shift, 0, width);
	return is_negative ? 0 - part : part;
}

GBM_SHARED_FUNCTION double
gbm_double_of_value(uint64_t x)
{
	uint64_t bits = x >> 63 ? x ^ UINT64_C(1) << 63 : ~x;
	double number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

GBM_SHARED_FUNCTION float
gbm_single_of_value(uint64_t x)
{
	uint32_t bits = (uint32_t) (x >> 31 & 1 ? x ^ UINT64_C(1) << 31 : ~x);
	float number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

GBM_SHARED_FUNCTION uint64_t
gbm_value_of_double(double number)
{
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	if (bits << 1 > UINT64_C(0x7FF0000000000000) << 1)
		bits = UINT64_C(0x7FF8000000000000);
	return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

GBM_SHARED_FUNCTION uint64_t
gbm_value_of_single(float number)
{
	uint32_t bits;

	memcpy(&bits, &number, sizeof(bits));
	if (bits << 1 > 0x7F800000u << 1)
		bits = 0x7FC00000u;
	return bits >> 31 ? ~bits : bits | 1u << 31;
}

/* For the three terms that convert x to a double or a single. */
GBM_SHARED_FUNCTION uint64_t
gbm_term_convert(uint32_t op, uint64_t x)
{
	if (op == GBM_TERM_DOUBLE_TO_SINGLE)
		return gbm_value_of_single((float) gbm_double_of_value(x));
	return gbm_value_of_double(op == GBM_TERM_SINGLE_TO_DOUBLE ? (double) gbm_single_of_value(x)
	                                                           : (double) (int64_t) x);
}

/* For the four terms of arithmetic on doubles. */
GBM_SHARED_FUNCTION uint64_t
gbm_term_float(uint32_t op, uint64_t a, uint64_t b)
{
	double left = gbm_double_of_value(a);
	double right = gbm_double_of_value(b);

	switch (op)
	{
		case GBM_TERM_FLOAT_ADD:
			return gbm_value_of_double(left + right);
		case GBM_TERM_FLOAT_SUBTRACT:
			return gbm_value_of_double(left - right);
		case GBM_TERM_FLOAT_MULTIPLY:
			return gbm_value_of_double(left * right);
		default:
			return gbm_value_of_double(left / right);
	}
}

#endif
