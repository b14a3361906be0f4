/*
 * partitions.h
 *	  Plans one scan for each of a table's partitions, and puts them together.
 *
 * A table without partitions or children counts as its own only partition.
 */
#ifndef GBM_PARTITIONS_H
#define GBM_PARTITIONS_H

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

typedef bool (*GbmPartitionVisitor)(RelOptInfo *partition, Node *exprs, void *argument);

/*
 * Visits each partition that may have rows, with the expressions restated in terms of it.  Stops,
 * and returns false, as soon as the visitor does.  Another extension may have replaced a
 * partition's paths, so scans are planned through gbm_plan_partitions().
 */
extern bool gbm_each_partition(PlannerInfo *root, RelOptInfo *table, Node *exprs,
                               GbmPartitionVisitor visit, void *argument);

/* A quick first test: does the table, or any of its partitions, have a gpubitmap index? */
extern bool gbm_table_has_our_index(PlannerInfo *root, RelOptInfo *table);

/* Start it with the first two fields set and the rest zero. */
typedef struct GbmPartitionScans
{
	bool must_serve_all;
	Cost ordinary_row_cost; /* what the node above spends on a row of an ordinary plan */

	List *serial;
	List *parallel;     /* for each partition that can have one */
	List *not_parallel; /* the serial paths of the others */
	int nworkers;
	int nserved; /* the partitions that have a scan of ours */
} GbmPartitionScans;

/*
 * Gives each partition a path that returns the first of some lists of expressions.
 *
 * The visitor is shown the partitions that a GpuBitmapScan could read.  It calls
 * gbm_partition_scans_add(), or returns false.  Every other partition keeps its cheapest ordinary
 * plan.  False if the visitor served none, or if one is left without a path.
 */
extern bool gbm_plan_partitions(PlannerInfo *root, RelOptInfo *table, List *lists,
                                GbmPartitionVisitor serve, void *argument,
                                GbmPartitionScans *scans);

/* Takes a partition's GpuBitmapScan.  The parallel path may be NULL. */
extern void gbm_partition_scans_add(GbmPartitionScans *scans, Path *serial, Path *parallel);

extern bool gbm_partition_scans_may_be_parallel(const GbmPartitionScans *scans);

/* One path for the whole table.  The scans return the expressions, each in its own terms. */
extern Path *gbm_partition_scans_append(PlannerInfo *root, RelOptInfo *table,
                                        const GbmPartitionScans *scans, List *exprs, bool parallel);

/*
 * Is this a scan that gbm_partition_scans_add() took?  A GpuBitmapScan within a partition's
 * ordinary plan is not: it returns other columns, and was not planned for the node above.
 */
extern bool gbm_is_served_scan(const Plan *plan);

#endif
