/*
 * floats.h
 *	  IEEE arithmetic as PostgreSQL does it, and the digits by which floats are summed exactly.
 *
 * A float's value is its *rank* among the doubles: 0 for zero, -1 for minus zero, and one further
 * for each next double.  Ranks order as the floats do, so the bounds of the one bound the other.  A
 * real is widened as it is read.  NaNs, infinities and extreme magnitudes are strays.
 */
#ifndef GBM_FLOATS_H
#define GBM_FLOATS_H

#include "query/value/number.h"

/* A float that is no stray is zero, or between these powers of two in magnitude. */
#define GBM_LEAST_FLOAT_EXPONENT (-1000)
#define GBM_FLOAT_END_EXPONENT 400

#define GBM_RANK_OF_NEGATIVE_ZERO (-1)

extern int64 gbm_rank_of_double(double value);
extern double gbm_double_of_rank(int64 rank);

extern GbmNumber gbm_float_constant(GbmProof *proof, Oid type, double value);

/*
 * From the ordered bits (engine/term.h) of a column of the type, whose values lie from low to high,
 * and are zero or no less than "least" in magnitude.
 */
extern GbmNumber gbm_float_of_bits(Oid type, const GbmQuantity *bits, double low, double high,
                                   double least);

/* Casts from an integer, a numeric or the other type of float. */
extern GbmNumber gbm_float_cast(GbmProof *proof, GbmNumber x, Oid type);

/* Halves go to the even integer, as in a cast. */
extern const GbmQuantity *gbm_float_nearest_integer(GbmProof *proof, GbmNumber x);

/* One of the GBM_TERM_FLOAT_* operations.  A divisor is a constant. */
extern GbmNumber gbm_float_operate(GbmProof *proof, GbmTermOp op, GbmNumber a, GbmNumber b,
                                   Oid type);

/* A quantity that is equal for equal floats, as the ranks of the two zeros are not. */
extern const GbmQuantity *gbm_float_comparable(GbmProof *proof, const GbmNumber *x);

/* Every value's magnitude is below 2^this. */
extern int gbm_float_end_exponent(const GbmNumber *x);

/* The nbits bits of the magnitude from 2^exponent up, with the float's sign. */
extern const GbmQuantity *gbm_float_digit(const GbmNumber *x, int exponent, int nbits);

#endif
