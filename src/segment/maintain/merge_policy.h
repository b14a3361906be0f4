/*
 * merge_policy.h
 *	  Which segments to merge next.
 */
#ifndef GBM_MERGE_POLICY_H
#define GBM_MERGE_POLICY_H

#include "segment/directory.h"
#include "segment/maintain/merge.h"

typedef enum GbmMergePolicy
{
	GBM_MERGE_ON_INSERT,    /* young segments, sparingly */
	GBM_MERGE_ON_BULK_LOAD, /* the same, but more segments at a time */
	GBM_MERGE_VACUUM_YOUNG, /* young segments, more eagerly */
	GBM_MERGE_VACUUM_OLD,   /* old segments only */
	GBM_MERGE_COMPACT       /* whatever leaves fewer segments or fewer dead rows */
} GbmMergePolicy;

/* Returns GbmSegments for gbm_merge(), or NIL if the policy is content.  Repeating it ends. */
extern List *gbm_merge_choose(const GbmMerger *merger, const GbmDirectory *directory,
                              GbmMergePolicy policy);

#endif
