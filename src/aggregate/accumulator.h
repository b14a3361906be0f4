/*
 * accumulator.h
 *	  The running states from which aggregates are computed, one for each group.
 */
#ifndef GBM_ACCUMULATOR_H
#define GBM_ACCUMULATOR_H

#include "aggregate/aggregation.h"
#include "aggregate/state.h"
#include "utils/sortsupport.h"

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

/* What an accumulator asks of the engine. */
typedef enum GbmDemand
{
	GBM_ASKS_COUNT,   /* only each cell's count of rows */
	GBM_ASKS_MEASURE, /* summaries of its argument, for each cell */
	GBM_ASKS_AXIS     /* its argument as a further key, which gives each group its values */
} GbmDemand;

typedef struct GbmAccumulatorType
{
	GbmDemand asks;
	int most_measures; /* that its plan can ask of an engine */

	/* GbmState.value is then the argument's first value in its order, and otherwise a varlena. */
	bool keeps_first;

	/* For a measure: adds the probes for one segment, in which some argument is not NULL. */
	void (*plan)(GbmReading *reading, GbmProof *proof, const GbmNumber *argument);

	/* One cell's state, from the probes' totals.  Some of its rows' arguments are not NULL. */
	GbmState (*of_cell)(const GbmReading *reading, const GbmTotal *totals);

	/* The state of one heap row or pending row, whose argument is not NULL. */
	GbmState (*of_row)(Oid type, Datum value);

	/* Adds a part to *state, whose value lives in the given context.  Unused if keeps_first. */
	void (*combine)(GbmState *state, const GbmState *part, MemoryContext context);
} GbmAccumulatorType;

extern const GbmAccumulatorType gbm_accumulator_types[];

static inline const GbmAccumulatorType *
gbm_type_of(const GbmAccumulator *accumulator)
{
	return &gbm_accumulator_types[accumulator->kind];
}

static inline bool
gbm_asks(const GbmAccumulator *accumulator, GbmDemand demand)
{
	return gbm_type_of(accumulator)->asks == demand;
}

/* Adds a part to *state, whose value lives in the given context.  The order is the argument's. */
extern void gbm_accumulator_combine(const GbmAccumulator *accumulator, GbmOrder *order,
                                    GbmState *state, const GbmState *part, MemoryContext context);

/* The accumulator's argument, given the expression of its input. */
extern Node *gbm_unguarded_argument(const GbmAccumulator *accumulator, Node *input);

/* How many percentiles a group has of this input.  0 if anything else needs the input's values. */
extern double gbm_count_percentiles(const GbmAggregation *aggregation, int input);

#endif
