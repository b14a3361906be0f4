/*
 * input_cost.h
 *	  For the planner: what it costs to aggregate one table, or one partition, by one driver.
 */
#ifndef GBM_INPUT_COST_H
#define GBM_INPUT_COST_H

#include "aggregate/bucket_count.h"
#include "aggregate/measure_cost.h"
#include "join/path.h"
#include "scan/engine_cost.h"
#include "scan/unsettled.h"

/* What an aggregation asks of one table, in terms of that table and of joined columns. */
typedef struct GbmScanExprs
{
	const GbmJoinLayout *layout; /* NULL without a join */
	List *returned;              /* by the scan */
	List *inputs;
	List *keys;      /* of the join */
	List *filters;   /* likewise */
	int npartitions; /* that share the request */
} GbmScanExprs;

typedef struct GbmInputEstimate
{
	const GbmAggregation *aggregation;
	const GbmScanExprs *exprs;
	GbmPushdown *pushdown;
	GbmAxisSource *axes;        /* by input */
	GbmBucketCounts *buckets;   /* by input */
	GbmMeasureSource *measures; /* by accumulator */
	GbmMeasureCost measure_cost;
	double nrows;

	/* The rest is found while it is priced. */
	const GbmView *view; /* of the driver */
	GbmEngineWork filter_work;
	GbmClustering clustering;
	double ngroupings;
	double nrounds;      /* for percentiles, each of which does all the work again */
	double column_bytes; /* of the bitmaps that are read for keys and measures */
	double nfilled_cells;
	double ntallied_groups;
	double heap_share; /* of the rows, those in segments that cannot be counted */
	GbmCost cost;
} GbmInputEstimate;

/* Returns the share of the rows that a join keeps.  Its filters are priced as FILTER conditions. */
extern double gbm_input_cost_add_join(GbmInputEstimate *estimate);

/* Fills in nbuckets[] as GbmAggregateScan has it.  Returns the rows that come from the heap. */
extern double gbm_input_cost(GbmInputEstimate *estimate, GbmHeapShare unsettled, double *nbuckets,
                             int ninputs);

#endif
