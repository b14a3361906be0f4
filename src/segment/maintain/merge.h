/*
 * merge.h
 *	  Rewriting the live rows of some segments as one.
 *
 * The caller holds the lock that keeps the inputs as they are: the merge lock for young ones, and
 * the rewrite lock for old ones.
 */
#ifndef GBM_MERGE_H
#define GBM_MERGE_H

#include "nodes/pg_list.h"
#include "segment/build/budget.h"
#include "segment/segment.h"

/* What a merge of the segments added so far would amount to.  It starts zeroed. */
typedef struct GbmMergeSize
{
	uint64 nrows;
	uint64 stored_bytes;
	uint64 column_costs[INDEX_MAX_KEYS];
} GbmMergeSize;

typedef struct GbmMerger
{
	Relation index;
	GbmKeyType *types;
	GbmBudget budget;
	bool throttled; /* by the vacuum cost settings */
} GbmMerger;

extern GbmMerger gbm_merger(Relation index);

/* Adds a segment.  False if the merge no longer fits the budget. */
extern bool gbm_merge_size_add(const GbmMerger *merger, GbmMergeSize *size,
                               const GbmSegment *segment);

/* Writes the merge of GbmSegments that fit the budget and have a live row.  Publishes nothing. */
extern GbmSegment *gbm_merge(const GbmMerger *merger, const List *inputs);

#endif
