/*
 * maintenance_lock.h
 *	  The three heavyweight locks that order an index's writers.  An error releases them.
 *
 * Whoever has unpublished pages holds one of them or the metapage's buffer lock, so whoever holds
 * all four may rebuild the free list.  To avoid deadlocks, wait for them only in this order:
 * rewrite, merge, maintenance.  They may be tried in any order.
 */
#ifndef GBM_MAINTENANCE_LOCK_H
#define GBM_MAINTENANCE_LOCK_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

typedef enum GbmLock
{
	/* To publish, and to flush or clean the pending list.  Readers may share it. */
	GBM_MAINTENANCE_LOCK = 1,

	/* To work on old segments. */
	GBM_REWRITE_LOCK,

	/* To work on young segments, or to write new rows as segments. */
	GBM_MERGE_LOCK
} GbmLock;

extern void gbm_lock(Relation index, GbmLock lock, LOCKMODE mode);
extern void gbm_unlock(Relation index, GbmLock lock, LOCKMODE mode);

/* Takes the lock in ExclusiveLock mode if nobody has it, this backend included. */
extern bool gbm_try_lock(Relation index, GbmLock lock);

#endif
