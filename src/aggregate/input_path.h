/*
 * input_path.h
 *	  The scan of one table, or one partition, under a GpuBitmapAggregate.
 */
#ifndef GBM_AGGREGATE_SCAN_H
#define GBM_AGGREGATE_SCAN_H

#include "aggregate/input_cost.h"
#include "aggregate/match.h"

typedef struct GbmAggregateScan
{
	Path *serial;
	Path *parallel; /* or NULL */

	/* For each input that is a time bucket, how many buckets the table has; else 0. */
	double *nbuckets;

	/* The cells that have rows, going by the directory rather than by ANALYZE.  Rows that the heap
	 * must supply count as cells.  This is set even if the scan is declined for their number. */
	double nfilled_cells;

	double ntallied_groups; /* likewise, of a tally over all partitions */
	bool needs_focus;       /* as focus.h has it, which a parallel plan cannot */
} GbmAggregateScan;

/*
 * False unless one index has all that is grouped, summed and joined by,
 * and the indexes answer every clause and FILTER.
 */
extern bool gbm_plan_aggregate_scan(PlannerInfo *root, RelOptInfo *rel,
                                    const GbmAggregation *aggregation, const GbmScanExprs *exprs,
                                    GbmAggregateScan *scan);

#endif
