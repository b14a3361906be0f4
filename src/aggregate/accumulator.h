/*
 * accumulator.h
 *	  The running states from which aggregates are computed, one for each group.
 */
#ifndef GBM_ACCUMULATOR_H
#define GBM_ACCUMULATOR_H

#include "aggregate/aggregation.h"
#include "query/read/reader.h"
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

/* The column of the driver that a sum, min or max reads. */
typedef struct GbmMeasureSource
{
	int column;
	uint32 flag; /* one GBM_MEASURE_* */
} GbmMeasureSource;

/* What an accumulator asks of the engine. */
typedef enum GbmDemand
{
	GBM_ASKS_COUNT,   /* only each cell's count of rows */
	GBM_ASKS_MEASURE, /* a summary of a column, for each cell */
	GBM_ASKS_AXIS     /* its argument as a further key; each distinct value then counts as a row */
} GbmDemand;

typedef struct GbmAccumulatorType
{
	GbmDemand asks;
	bool keeps_value; /* uses GbmState.first */

	/* For a measure: the GBM_MEASURE_* flag by which this column serves, or 0 if it cannot. */
	uint32 (*measure)(const GbmScope *driver, GbmColumnRef ref, const GbmSortedInput *argument);

	/* The state of the rows that the engine has summarised in one cell of a segment. */
	GbmState (*of_summary)(GbmReader *reader, int segment, const GbmMeasureSource *source,
	                       const GbmSummary *summary);

	/* The state of one heap row or pending row, whose argument is not NULL. */
	GbmState (*of_row)(const GbmSortedInput *argument, Datum value);

	/* Adds a part to *state, whose value lives in the given context. */
	void (*combine)(GbmOrder *order, GbmState *state, const GbmState *part, MemoryContext context);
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

/* Finds the driver's column for an accumulator that asks for a measure.  False if there is none. */
extern bool gbm_measure_match(const GbmScope *driver, const GbmAccumulator *accumulator, Node *expr,
                              GbmMeasureSource *source);

#endif
