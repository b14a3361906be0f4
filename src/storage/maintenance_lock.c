/*
 * maintenance_lock.c
 *	  Names an index's locks to the lock manager.
 *
 * They are tuple locks on the metapage, which has no tuples.  A page lock would not do: its holder
 * is meant to take no other lock, and a comparison function may well read a catalog.
 */
#include "postgres.h"

#include "storage/lock.h"
#include "storage/maintenance_lock.h"
#include "storage/meta.h"
#include "utils/rel.h"

static LOCKTAG
lock_tag(Relation index, GbmLock lock)
{
	LockRelId id = index->rd_lockInfo.lockRelId;
	LOCKTAG tag;

	SET_LOCKTAG_TUPLE(tag, id.dbId, id.relId, GBM_META_BLOCK, lock);
	return tag;
}

void
gbm_lock(Relation index, GbmLock lock, LOCKMODE mode)
{
	LOCKTAG tag = lock_tag(index, lock);

	(void) LockAcquire(&tag, mode, false, false);
}

void
gbm_unlock(Relation index, GbmLock lock, LOCKMODE mode)
{
	LOCKTAG tag = lock_tag(index, lock);

	LockRelease(&tag, mode, false);
}

bool
gbm_try_lock(Relation index, GbmLock lock)
{
	LOCKTAG tag = lock_tag(index, lock);
	LockAcquireResult result = LockAcquire(&tag, ExclusiveLock, false, true);

	if (result != LOCKACQUIRE_OK && result != LOCKACQUIRE_NOT_AVAIL)
		LockRelease(&tag, ExclusiveLock, false);
	return result == LOCKACQUIRE_OK;
}
