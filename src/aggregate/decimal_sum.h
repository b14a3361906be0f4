/*
 * decimal_sum.h
 *	  Exact sums of integers, money and numerics, and of their squares.
 *
 * A state's total is its sum at its scale, plus its value, which is a numeric if it has one.  The
 * engine's cells go into the sum, and single numerics, NaN and the infinities into the value.  The
 * first seven functions are entries of GbmAccumulatorType.
 */
#ifndef GBM_DECIMAL_SUM_H
#define GBM_DECIMAL_SUM_H

#include "aggregate/state.h"

extern void gbm_decimal_sum_plan(GbmReading *reading, GbmProof *proof, const GbmNumber *number);
extern GbmState gbm_decimal_sum_of_cell(const GbmReading *reading, const GbmTotal *totals);
extern GbmState gbm_decimal_sum_of_row(Oid type, Datum value);

extern void gbm_decimal_squares_plan(GbmReading *reading, GbmProof *proof, const GbmNumber *number);
extern GbmState gbm_decimal_squares_of_cell(const GbmReading *reading, const GbmTotal *totals);
extern GbmState gbm_decimal_squares_of_row(Oid type, Datum value);

extern void gbm_decimal_sum_combine(GbmState *state, const GbmState *part, MemoryContext context);

/* units / 10^scale as a numeric that shows so many decimals, which must be enough. */
extern Datum gbm_numeric_of(int128 units, int scale, int display_scale);

/* A state's total, as a numeric with the display scale that PostgreSQL's sum would have. */
extern Datum gbm_decimal_total(const GbmState *state);

/* Of at least one value, or for a sample of two.  With PostgreSQL's very digits. */
extern Datum gbm_decimal_variance(const GbmState *sum, const GbmState *squares, bool of_sample);
extern Datum gbm_decimal_deviation(Datum variance);

#endif
