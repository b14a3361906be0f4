/*
 * on_insert.c
 *	  Makes inserters flush and merge, wait when they outrun that, and back off after a failure.
 */
#include "postgres.h"

#include "segment/maintain/flush.h"
#include "segment/maintain/maintenance.h"
#include "segment/maintain/merge_policy.h"
#include "segment/maintain/on_insert.h"
#include "segment/maintain/optional_work.h"
#include "segment/options.h"
#include "service/client/waits.h"
#include "storage/maintenance_lock.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

/* After a failure the list must double, or grow by this much, before the next try. */
#define MAX_BACKOFF_PAGES (16 * 1024 * 1024 / BLCKSZ)

/* Inserters wait for a flush once the list is longer than this, and than twice its limit. */
#define MIN_OVERLONG_PAGES (1024 * 1024 / BLCKSZ)

/* An inserter waits for at most this many times deadlock_timeout. */
#define PATIENCE 5
#define MAX_NAP_MS 8

/* An index's rd_amcache, once this backend has waited for a flush in vain. */
typedef struct Stall
{
	uint32 head_ordinal; /* of the pending list at the time */
} Stall;

static uint32
flush_threshold(Relation index, const GbmMeta *meta)
{
	return Max(gbm_option_pending_pages(index), meta->retry_pages);
}

static bool
flush_is_due(Relation index, const GbmMeta *meta)
{
	return meta->pending_pages > flush_threshold(index, meta);
}

static uint32
backed_off(uint32 npages)
{
	return npages + Min(npages, MAX_BACKOFF_PAGES);
}

/* Is the list too long to add to, if somebody is at work on it? */
static bool
should_wait(Relation index, const GbmMeta *meta)
{
	const Stall *stall = index->rd_amcache;

	return meta->pending_pages > Max(2 * gbm_option_pending_pages(index), MIN_OVERLONG_PAGES) &&
	       (stall == NULL || stall->head_ordinal != meta->pending_ordinal);
}

static void
remember_stall(Relation index, uint32 head_ordinal)
{
	if (index->rd_amcache == NULL)
		index->rd_amcache = MemoryContextAlloc(index->rd_indexcxt, sizeof(Stall));
	((Stall *) index->rd_amcache)->head_ordinal = head_ordinal;
}

/*
 * Takes the maintenance lock if it is free.  If it is not and the list is overlong, waits until the
 * lock is free or its holder has flushed some pages.  True if this backend got the lock.
 *
 * This polls, and stays out of the lock's queue.  There an INSERT could fail by lock_timeout or in
 * a deadlock, and would cancel an autovacuum that held the lock.  If the holder is stuck, perhaps
 * behind this very transaction, the wait runs out, and is not repeated until the list has moved.
 */
static bool
lock_or_wait(Relation index)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), (int64) PATIENCE * DeadlockTimeout);
	GbmMeta meta;

	gbm_meta_read(index, &meta);

	uint32 head_ordinal = meta.pending_ordinal;

	for (long nap_ms = 1; !gbm_try_lock(index, GBM_MAINTENANCE_LOCK);
	     nap_ms = Min(2 * nap_ms, MAX_NAP_MS))
	{
		gbm_meta_read(index, &meta);
		if (meta.pending_ordinal != head_ordinal || !should_wait(index, &meta))
			return false;
		if (GetCurrentTimestamp() >= deadline)
		{
			remember_stall(index, head_ordinal);
			return false;
		}
		gbm_wait_briefly(GBM_WAIT_FLUSH, nap_ms);
	}
	return true;
}

/* Needs the merge and maintenance locks.  If VACUUM has the rewrite lock, it reclaims instead. */
static void
try_to_reclaim(Relation index)
{
	if (!gbm_try_lock(index, GBM_REWRITE_LOCK))
		return;
	gbm_directory_reclaim(index);
	gbm_unlock(index, GBM_REWRITE_LOCK, ExclusiveLock);
}

void
gbm_reclaim_on_insert(Relation index)
{
	GbmMeta meta;

	gbm_meta_read(index, &meta);
	if (!meta.may_have_orphans || !gbm_try_lock(index, GBM_MAINTENANCE_LOCK))
		return;
	if (gbm_try_lock(index, GBM_MERGE_LOCK))
	{
		try_to_reclaim(index);
		gbm_unlock(index, GBM_MERGE_LOCK, ExclusiveLock);
	}
	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
}

/* One merge for each flush is enough to keep up.  Any backlog is left to later inserters. */
static void
merge_once(Relation index, GbmMergePolicy policy, uint32 retry_pages_on_failure)
{
	GbmMerger merger = gbm_merger(index);
	GbmDirectory directory = gbm_directory_current(index);
	List *inputs = gbm_merge_choose(&merger, &directory, policy);

	if (inputs == NIL)
		return;

	/* To publish, the merge may wait for another's flush.  That must not fail the INSERT. */
	int settings = NewGUCNestLevel();

	(void) set_config_option("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
	                         0, false);
	gbm_set_retry_pages(index, retry_pages_on_failure);
	(void) gbm_replace_by_merge(&merger, inputs);
	AtEOXact_GUC(true, settings);
}

/*
 * Each step records beforehand when to try again, and success takes that back.  This covers every
 * way of failing, a cancel and a crash included.
 */
static void
flush_and_merge(Relation index, GbmMergePolicy policy, const GbmMeta *before)
{
	gbm_set_retry_pages(index, backed_off(before->pending_pages));
	gbm_flush(index);
	if (!gbm_try_lock(index, GBM_MERGE_LOCK))
	{
		/* Somebody is merging, and may yet fail.  Put back what they have recorded. */
		gbm_set_retry_pages(index, before->retry_pages);
		return;
	}
	merge_once(index, policy, backed_off(flush_threshold(index, before)));
	gbm_set_retry_pages(index, 0);
	try_to_reclaim(index);
	gbm_unlock(index, GBM_MERGE_LOCK, ExclusiveLock);
}

static void
run_round(Relation index, GbmMergePolicy policy)
{
	GbmMeta meta;

	if (!lock_or_wait(index))
		return;
	gbm_meta_read(index, &meta);
	if (flush_is_due(index, &meta))
		flush_and_merge(index, policy, &meta);
	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
}

static void
run_insert_round(Relation index)
{
	run_round(index, GBM_MERGE_ON_INSERT);
}

static void
run_bulk_round(Relation index)
{
	run_round(index, GBM_MERGE_ON_BULK_LOAD);
}

void
gbm_maintain_on_insert(Relation index, bool is_bulk)
{
	GbmMeta meta;

	gbm_meta_read(index, &meta);
	if (flush_is_due(index, &meta) || should_wait(index, &meta))
		(void) gbm_try_optional_work(index, is_bulk ? run_bulk_round : run_insert_round);
}
