/*
 * node.h
 *	  Custom Scan (GpuBitmapAggregate): groups and aggregates, mostly without reading rows.
 *
 * Its child is a GpuBitmapScan, or an Append of them, so partition pruning and one-time filters
 * work as in any plan.  This node has the engine count what the scans' bitmaps can answer, and
 * takes only the other rows from the scans.
 */
#ifndef GBM_AGGREGATE_NODE_H
#define GBM_AGGREGATE_NODE_H

#include "aggregate/matcher.h"
#include "nodes/extensible.h"

#define GBM_AGGREGATE_NAME "GpuBitmapAggregate"

extern const CustomScanMethods gbm_aggregate_methods;

/* The plan's custom_private.  Its custom_scan_tlist must list the outputs. */
extern List *gbm_aggregation_store(const GbmAggregation *aggregation, GbmAggregateStage stage);

/* The plan's custom_exprs. */
extern List *gbm_aggregation_exprs(const GbmMatchedAggregation *matched, GbmAggregateStage stage);

#endif
