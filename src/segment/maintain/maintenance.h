/*
 * maintenance.h
 *	  The rounds of flushing, merging and reclaiming that VACUUM and compaction run.
 */
#ifndef GBM_MAINTENANCE_H
#define GBM_MAINTENANCE_H

#include "segment/maintain/merge.h"

/*
 * The caller's ShareUpdateExclusiveLock on the table keeps these two and bulk deletes apart.  The
 * first is optional work, as optional_work.h defines it, and returns false if it failed.
 */
extern bool gbm_maintain_on_vacuum(Relation index);
extern void gbm_maintain_fully(Relation index);

/*
 * Merges some segments, publishes the result and returns it.  Call it with the merge and
 * maintenance locks, and with the rewrite lock if an input is old.  While it writes, it lets go of
 * the maintenance lock so that flushes go on, and of the merge lock too if no input is young.
 */
extern const GbmSegment *gbm_replace_by_merge(const GbmMerger *merger, List *inputs);

#endif
