/*
 * proof.h
 *	  Arithmetic on quantities that is known not to overflow, and the strays that this leaves out.
 *
 * Where the bounds alone cannot show that a step is safe, its operands are confined to a range in
 * which it is, and the rows outside that range become strays.  So one extreme value costs a look at
 * its own heap page, and not the whole segment.
 */
#ifndef GBM_PROOF_H
#define GBM_PROOF_H

#include "query/value/quantity.h"

/* All zeros is a proof that leaves nothing out. */
typedef struct GbmProof
{
	List *strays; /* of GbmFilter: a row is a stray if any of them may accept it */
} GbmProof;

/* Makes every row a stray.  Returns a quantity to go on with. */
extern const GbmQuantity *gbm_give_up(GbmProof *proof);

/* Makes strays of the rows whose value, less the quantity's low bound, is in the set. */
extern void gbm_exclude(GbmProof *proof, const GbmQuantity *x, GbmRanges codes);

/* Makes strays of the rows whose value lies outside a range, and returns the others' values. */
extern const GbmQuantity *gbm_confine(GbmProof *proof, const GbmQuantity *x, int64 low, int64 high);

/* The rows whose value is not NULL and lies within a range. */
extern GbmFilter *gbm_filter_within(const GbmQuantity *x, int64 low, int64 high);

extern const GbmQuantity *gbm_add(GbmProof *proof, const GbmQuantity *a, const GbmQuantity *b);
extern const GbmQuantity *gbm_subtract(GbmProof *proof, const GbmQuantity *a, const GbmQuantity *b);
extern const GbmQuantity *gbm_multiply(GbmProof *proof, const GbmQuantity *a, const GbmQuantity *b);
extern const GbmQuantity *gbm_plus(GbmProof *proof, const GbmQuantity *x, int64 addend);
extern const GbmQuantity *gbm_times(GbmProof *proof, const GbmQuantity *x, int64 factor);
extern const GbmQuantity *gbm_abs(GbmProof *proof, const GbmQuantity *x);
extern const GbmQuantity *gbm_greatest(GbmProof *proof, const GbmQuantity *a, const GbmQuantity *b);

/* 1 or -1 by the sign of x.  It may be anything where x is zero or NULL. */
extern const GbmQuantity *gbm_sign(GbmProof *proof, const GbmQuantity *x);

/* With the sign of x, by a positive divisor. */
extern const GbmQuantity *gbm_remainder(GbmProof *proof, const GbmQuantity *x, int64 divisor);

/* 1 where x is greater than the bound, and else 0. */
extern const GbmQuantity *gbm_exceeds(const GbmQuantity *x, int64 bound);

#endif
