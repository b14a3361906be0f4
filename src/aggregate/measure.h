/*
 * measure.h
 *	  Where an accumulator's values come from in an index, and what it asks of each segment.
 */
#ifndef GBM_MEASURE_H
#define GBM_MEASURE_H

#include "aggregate/accumulator.h"
#include "nodes/execnodes.h"
#include "query/match/formula.h"

typedef struct GbmMeasureSource
{
	uint32 flag;         /* one GBM_MEASURE_*, or 0 for an accumulator that asks for no measure */
	GbmFormula *formula; /* or NULL for the least or greatest code of a column, of any type */
	int column;
} GbmMeasureSource;

/*
 * For an accumulator that asks for a measure, and its input.
 * False if the driver cannot serve it.  A tally wants an extreme as a number, if it can be one.
 */
extern bool gbm_measure_match(const GbmScope *driver, const GbmAccumulator *accumulator,
                              Node *input, bool is_tallied, GbmMeasureSource *source);

extern void gbm_measure_bind(const GbmScope *driver, GbmMeasureSource *source,
                             ExprContext *econtext);

/*
 * Plans a bound source's probes for one segment, and returns the strays (quantity.h) that they
 * leave out.  Check the reader afterwards.
 */
extern List *gbm_measure_plan(const GbmAccumulator *accumulator, const GbmMeasureSource *source,
                              GbmReader *reader, int segment, GbmReading *reading);

#endif
