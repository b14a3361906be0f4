/*
 * path.h
 *	  Paths and plans for GpuBitmapAggregate.
 */
#ifndef GBM_AGGREGATE_PATH_H
#define GBM_AGGREGATE_PATH_H

#include "aggregate/match.h"
#include "join/star.h"

/*
 * Offers the planner the aggregation of a table, which may have partitions or other children.  With
 * a star, it is that of the star's joined rows, and the table is its fact table.
 */
extern void gbm_add_aggregate_paths(PlannerInfo *root, RelOptInfo *table, const GbmStar *star,
                                    RelOptInfo *output_rel, const GbmMatchedAggregation *matched);

#endif
