/*
 * input_partitions.h
 *	  Counts partitions without running their scans.
 *
 * One scan of each shape lends its filter, and the axes and measures that were bound for it, to all
 * the others.  A partition then takes only its locks, its views and a look at its visibility map.
 */
#ifndef GBM_INPUT_PARTITIONS_H
#define GBM_INPUT_PARTITIONS_H

#include "aggregate/groups.h"
#include "aggregate/input_append.h"
#include "visibility/visibility.h"

typedef struct GbmPartitionCounter
{
	GbmGroups *groups;
	List *passes;
	EState *estate;
	List *leaders; /* by shape: a scan that has been started, or NULL if pruning has left none */

	/*
	 * Runs a partition's scan, for the rows that the visibility leaves to the heap.  Without one,
	 * nothing of the partition has been counted.
	 */
	void (*run_scan)(void *argument, GbmAppendChild *child, const GbmVisibility *visibility);
	void *argument;
} GbmPartitionCounter;

/* Adds to the groups the rows of these children, each of which has a shape. */
extern void gbm_count_partitions(const GbmPartitionCounter *counter, List *children);

#endif
