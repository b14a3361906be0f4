/*
 * maintenance_lock.h
 *	  The two heavyweight locks that order an index's writers.  An error releases them.
 *
 * Whoever holds unpublished pages holds one of them or the metapage's buffer lock, so whoever holds
 * all three may rebuild the free list.  Wait for the rewrite lock first.  Inserters never wait for
 * either.
 */
#ifndef GBM_MAINTENANCE_LOCK_H
#define GBM_MAINTENANCE_LOCK_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

typedef enum GbmLock
{
	/* To publish, and to work on the pending list or young segments.  Readers may share it. */
	GBM_MAINTENANCE_LOCK = 1,

	/* To work on old segments. */
	GBM_REWRITE_LOCK
} GbmLock;

extern void gbm_lock(Relation index, GbmLock lock, LOCKMODE mode);
extern void gbm_unlock(Relation index, GbmLock lock, LOCKMODE mode);

/* Takes the lock in ExclusiveLock mode if nobody has it, this backend included. */
extern bool gbm_try_lock(Relation index, GbmLock lock);

#endif
