/*
 * interval_sum.h
 *	  Sums of intervals, field by field.  The first four functions are entries of
 *	  GbmAccumulatorType.
 */
#ifndef GBM_INTERVAL_SUM_H
#define GBM_INTERVAL_SUM_H

#include "aggregate/state.h"

extern void gbm_interval_sum_plan(GbmReading *reading, GbmProof *proof, const GbmNumber *number);
extern GbmState gbm_interval_sum_of_cell(const GbmReading *reading, const GbmTotal *totals);
extern GbmState gbm_interval_sum_of_row(Oid type, Datum value);
extern void gbm_interval_sum_combine(GbmState *state, const GbmState *part, MemoryContext context);

/* Of at least one value.  Raises PostgreSQL's error if a field overflows. */
extern Datum gbm_interval_total(const GbmState *state);

#endif
