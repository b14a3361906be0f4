/*
 * measure_cost.h
 *	  What an aggregation's measures add to the cost of its scan.
 */
#ifndef GBM_MEASURE_COST_H
#define GBM_MEASURE_COST_H

#include "aggregate/measure.h"
#include "scan/engine_cost.h"

typedef struct GbmMeasureCost
{
	GbmEngineWork work; /* of one grouping set, over all its passes */
	double cell_steps;  /* for the backend to take in a cell, likewise */
	double row_steps;   /* for it to add a heap row */
	Cost preparation;
	double unusable_share; /* of the driver's rows, those that must come from the heap */
} GbmMeasureCost;

/*
 * For the matched sources, by accumulator, over so many matching rows.  False, with the reason
 * recorded, if they should not be served.
 */
extern bool gbm_cost_measures(GbmPushdown *pushdown, double nrows,
                              const GbmAggregation *aggregation, const GbmMeasureSource *sources,
                              List *inputs, GbmMeasureCost *cost);

#endif
