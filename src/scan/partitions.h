/*
 * partitions.h
 *	  Plans one scan for each of a table's partitions, and puts them together.
 *
 * A table without partitions or children counts as its own only partition.
 */
#ifndef GBM_PARTITIONS_H
#define GBM_PARTITIONS_H

#include "nodes/pathnodes.h"

typedef bool (*GbmPartitionVisitor)(RelOptInfo *partition, Node *exprs, void *argument);

/*
 * Visits each partition that may have rows, with the expressions restated in terms of it.  Stops,
 * and returns false, as soon as the visitor does.
 */
extern bool gbm_each_partition(PlannerInfo *root, RelOptInfo *table, Node *exprs,
                               GbmPartitionVisitor visit, void *argument);

/* A quick first test: does the table, or its first partition, have a gpubitmap index? */
extern bool gbm_table_has_our_index(PlannerInfo *root, RelOptInfo *table);

/* All zeros is a set without scans. */
typedef struct GbmPartitionScans
{
	List *serial;
	List *parallel;     /* for each partition that can have one */
	List *not_parallel; /* the serial paths of the others */
	int nworkers;
} GbmPartitionScans;

/* The parallel path may be NULL. */
extern void gbm_partition_scans_add(GbmPartitionScans *scans, Path *serial, Path *parallel);

extern bool gbm_partition_scans_may_be_parallel(const GbmPartitionScans *scans);

/* One path for the whole table.  The scans return the expressions, each in its own terms. */
extern Path *gbm_partition_scans_append(PlannerInfo *root, RelOptInfo *table,
                                        const GbmPartitionScans *scans, List *exprs, bool parallel);

#endif
