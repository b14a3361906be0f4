/*
 * path.h
 *	  Paths and plans for GpuBitmapAggregate.
 */
#ifndef GBM_AGGREGATE_PATH_H
#define GBM_AGGREGATE_PATH_H

#include "aggregate/match.h"

/* Does the table, or its first partition, have a gpubitmap index?  A quick test, to come first. */
extern bool gbm_table_may_aggregate(PlannerInfo *root, RelOptInfo *table);

/* Offers the planner the aggregation of a table, which may have partitions or other children. */
extern void gbm_add_aggregate_paths(PlannerInfo *root, RelOptInfo *table, RelOptInfo *output_rel,
                                    const GbmMatchedAggregation *matched);

#endif
