/*
 * accumulator.h
 *	  The running state of one aggregate in one group, and its final value.
 */
#ifndef GBM_ACCUMULATOR_H
#define GBM_ACCUMULATOR_H

#include "aggregate/aggregation.h"
#include "utils/sortsupport.h"

/* All zeros is the state before any row. */
typedef struct GbmState
{
	int64 count; /* of rows, of values that are not NULL, or of distinct values */
	int128 sum;
	Datum first; /* if count > 0 */
} GbmState;

/* How to copy and compare the values of a sorted input. */
typedef struct GbmOrder
{
	int16 typlen;
	bool typbyval;
	SortSupportData sort;
} GbmOrder;

extern void gbm_order_init(GbmOrder *order, const GbmSortedInput *input);

/* A copy in the given context, which refers to no TOAST data. */
extern Datum gbm_order_copy(const GbmOrder *order, Datum value, MemoryContext context);

/* The state of a single row, whose argument is not NULL. */
extern GbmState gbm_state_of_value(const GbmAccumulator *accumulator, Datum value);

/* Adds part to *state, whose first value lives in the given context. */
extern void gbm_state_add(const GbmAccumulator *accumulator, GbmOrder *order, GbmState *state,
                          const GbmState *part, MemoryContext context);

/* The value of an output that is an aggregate, exactly as PostgreSQL's own would give it. */
extern Datum gbm_state_finish(const GbmAggregateOutput *output, const GbmState *states,
                              bool *isnull);

#endif
