/*
 * float_sum.h
 *	  Exact sums of floats and of their squares, which are rounded only once, at the end.
 *
 * So a result depends neither on the engine nor on the order of the rows.  A state's value is a
 * fixed-point number of any width.  The first six functions are entries of GbmAccumulatorType.
 */
#ifndef GBM_FLOAT_SUM_H
#define GBM_FLOAT_SUM_H

#include "aggregate/state.h"

extern void gbm_float_sum_plan(GbmReading *reading, GbmProof *proof, const GbmNumber *number);
extern GbmState gbm_float_sum_of_row(Oid type, Datum value);

extern void gbm_float_squares_plan(GbmReading *reading, GbmProof *proof, const GbmNumber *number);
extern GbmState gbm_float_squares_of_row(Oid type, Datum value);

extern GbmState gbm_float_sum_of_cell(const GbmReading *reading, const GbmTotal *totals);
extern void gbm_float_sum_combine(GbmState *state, const GbmState *part, MemoryContext context);

/*
 * Of at least one value, or for a sample of two.  They raise PostgreSQL's error where its own
 * aggregate would overflow in any order of the rows.
 */
extern Datum gbm_float_total(const GbmState *sum, Oid type);
extern double gbm_float_average(const GbmState *sum);
extern double gbm_float_variance(const GbmState *sum, const GbmState *squares, bool of_sample);

#endif
