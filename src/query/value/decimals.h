/*
 * decimals.h
 *	  PostgreSQL's arithmetic on numerics, done on scaled integers, with its rules for display
 *	  scale.
 */
#ifndef GBM_DECIMALS_H
#define GBM_DECIMALS_H

#include "query/value/number.h"

/* The numeric units / 10^scale, with the same display scale for all rows. */
extern GbmNumber gbm_decimal_number(const GbmQuantity *units, int scale, int display_scale);

/* Gives two numerics the larger of their scales. */
extern void gbm_decimal_align(GbmProof *proof, GbmNumber *a, GbmNumber *b);

extern GbmNumber gbm_decimal_add(GbmProof *proof, GbmNumber a, GbmNumber b, bool subtracts);
extern GbmNumber gbm_decimal_multiply(GbmProof *proof, GbmNumber a, GbmNumber b);

/*
 * By a constant, where neither is NULL.  Rows whose quotient PostgreSQL rounds are strays, unless
 * the result may have a GbmRounding.
 */
extern GbmNumber gbm_decimal_divide(GbmProof *proof, GbmNumber x, GbmNumber divisor,
                                    bool may_round);

/* To this many decimals, which may be negative.  Halves go away from zero. */
extern GbmNumber gbm_decimal_round(GbmProof *proof, GbmNumber x, int64 ndecimals, bool truncates);

/* As a cast to numeric(precision, scale) does. */
extern GbmNumber gbm_decimal_fit(GbmProof *proof, GbmNumber x, int32 typmod);

#endif
