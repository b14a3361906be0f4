/*
 * supposed_index.h
 *	  An index that does not exist, described well enough for matching and costing.
 */
#ifndef GBM_SUPPOSED_INDEX_H
#define GBM_SUPPOSED_INDEX_H

#include "nodes/pathnodes.h"
#include "utils/relcache.h"

/* The heap is the target or one of its partitions, and the GbmIndexColumns are the target's. */
extern IndexOptInfo *gbm_suppose_index(RelOptInfo *rel, Relation heap, Oid target, List *columns);

typedef struct GbmIndexSize
{
	double bytes;
	double gpu_bytes; /* the GPU holds no dictionary of text or the like */
} GbmIndexSize;

/* Over all the target's partitions. */
extern GbmIndexSize gbm_supposed_size(Oid target, List *columns);

/* The same for an index that exists, or that has partitions that do. */
extern GbmIndexSize gbm_existing_size(Oid index);

#endif
