/*
 * maintenance.c
 *	  Runs flushes and merges under the right locks, and backs off after one has failed.
 */
#include "postgres.h"

#include "segment/maintain/flush.h"
#include "segment/maintain/maintenance.h"
#include "segment/maintain/merge_policy.h"
#include "segment/maintain/optional_work.h"
#include "segment/options.h"
#include "storage/maintenance_lock.h"
#include "storage/test_point.h"
#include "utils/memutils.h"

#define MAX_BACKOFF_PAGES 2048

static bool
any_is_young(const List *segments)
{
	ListCell *cell;

	foreach (cell, segments)
		if (gbm_segment_is_young(lfirst(cell)))
			return true;
	return false;
}

/*
 * Enters and leaves with the maintenance lock.  A merge of old segments lets go of it meanwhile, so
 * the policy must come with the rewrite lock if it can choose those.
 */
static bool
merge_once(Relation index, GbmMergePolicy policy)
{
	GbmMerger merger = gbm_merger(index);
	GbmDirectory directory = gbm_directory_current(index);
	GbmChange change = {.removed = gbm_merge_choose(&merger, &directory, policy)};

	if (change.removed == NIL)
		return false;

	bool unlocked = !any_is_young(change.removed);

	merger.throttled = unlocked && policy == GBM_MERGE_VACUUM_OLD;
	if (unlocked)
		gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	change.added = list_make1(gbm_merge(&merger, change.removed));
	gbm_test_point(unlocked ? "old_merge_written" : "merge_written");
	if (unlocked)
		gbm_lock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	gbm_directory_publish(index, &change);
	return true;
}

static void
merge_all(Relation index, GbmMergePolicy policy)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap merge", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	while (merge_once(index, policy))
		MemoryContextReset(context);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
set_retry_pages(Relation index, uint32 npages)
{
	GbmMetaEdit edit;

	gbm_meta_edit_begin(index, &edit);
	if (edit.meta->retry_pages == npages)
	{
		gbm_meta_edit_abandon(&edit);
		return;
	}
	edit.meta->retry_pages = npages;
	gbm_meta_edit_finish(&edit);
}

static bool
flush_is_due(Relation index, const GbmMeta *meta)
{
	return meta->pending_pages > Max(gbm_option_pending_pages(index), meta->retry_pages);
}

/* If VACUUM has the rewrite lock, it will reclaim instead. */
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
	try_to_reclaim(index);
	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
}

static void
run_inserter_round(Relation index)
{
	GbmMeta meta;

	if (!gbm_try_lock(index, GBM_MAINTENANCE_LOCK))
		return;

	gbm_meta_read(index, &meta);
	if (flush_is_due(index, &meta))
	{
		/* Backing off in advance covers every way of failing, a crash included. */
		set_retry_pages(index, meta.pending_pages + Min(meta.pending_pages, MAX_BACKOFF_PAGES));
		gbm_flush(index);

		/* One merge keeps up with one flush, and a backlog is not for one statement to clear. */
		merge_once(index, GBM_MERGE_ON_INSERT);
		set_retry_pages(index, 0);
		try_to_reclaim(index);
	}
	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
}

void
gbm_maintain_on_insert(Relation index)
{
	GbmMeta meta;

	gbm_meta_read(index, &meta);
	if (flush_is_due(index, &meta))
		(void) gbm_try_optional_work(index, run_inserter_round);
}

static void
begin_round(Relation index)
{
	gbm_lock(index, GBM_REWRITE_LOCK, ExclusiveLock);
	gbm_lock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	gbm_directory_reclaim(index);
	gbm_flush(index);
	set_retry_pages(index, 0);
}

static void
end_round(Relation index)
{
	gbm_directory_reclaim(index);
	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	gbm_unlock(index, GBM_REWRITE_LOCK, ExclusiveLock);
}

static void
run_vacuum_round(Relation index)
{
	begin_round(index);
	merge_all(index, GBM_MERGE_VACUUM_YOUNG);
	merge_all(index, GBM_MERGE_VACUUM_OLD);
	end_round(index);
}

bool
gbm_maintain_on_vacuum(Relation index)
{
	return gbm_try_optional_work(index, run_vacuum_round);
}

void
gbm_maintain_fully(Relation index)
{
	begin_round(index);
	merge_all(index, GBM_MERGE_COMPACT);
	end_round(index);
}
