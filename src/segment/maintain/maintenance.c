/*
 * maintenance.c
 *	  Runs a flush and then merges until a policy is content, each under the locks that it needs.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "segment/maintain/flush.h"
#include "segment/maintain/maintenance.h"
#include "segment/maintain/merge_policy.h"
#include "segment/maintain/optional_work.h"
#include "storage/maintenance_lock.h"
#include "storage/test_point.h"
#include "utils/memutils.h"

static bool
any_is_young(const List *segments)
{
	ListCell *cell;

	foreach (cell, segments)
		if (gbm_segment_is_young(lfirst(cell)))
			return true;
	return false;
}

const GbmSegment *
gbm_replace_by_merge(const GbmMerger *merger, List *inputs)
{
	Relation index = merger->index;
	bool all_old = !any_is_young(inputs);

	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	if (all_old)
		gbm_unlock(index, GBM_MERGE_LOCK, ExclusiveLock);

	GbmSegment *merged = gbm_merge(merger, inputs);

	gbm_test_point(all_old ? "old_merge_written" : "merge_written");
	if (all_old)
		gbm_lock(index, GBM_MERGE_LOCK, ExclusiveLock);
	gbm_lock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	gbm_directory_publish(index, &(GbmChange){.removed = inputs, .added = list_make1(merged)});
	return merged;
}

/*
 * A round works on the segments that it found at its start, and on those that it has made of them.
 * If it also took what inserters flush meanwhile, it might never end.
 */
typedef struct Workload
{
	int count;
	GbmBlobId *ids;
} Workload;

static Workload
begin_workload(Relation index)
{
	GbmDirectory directory = gbm_directory_current(index);
	Workload workload = {directory.nsegments, palloc(directory.nsegments * sizeof(GbmBlobId))};

	for (int i = 0; i < directory.nsegments; i++)
		workload.ids[i] = directory.segments[i].row_map.bundle->id;
	return workload;
}

/* Returns where the workload has the segment's id, or NULL. */
static GbmBlobId *
find_in_workload(const Workload *workload, const GbmSegment *segment)
{
	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < workload->count; i++)
		if (gbm_same_id(workload->ids[i], segment->row_map.bundle->id))
			return &workload->ids[i];
	return NULL;
}

static bool
merge_once(Relation index, Workload *workload, GbmMergePolicy policy)
{
	GbmMerger merger = gbm_merger(index);
	GbmDirectory directory = gbm_directory_current(index);
	int nkept = 0;

	for (int i = 0; i < directory.nsegments; i++)
		if (find_in_workload(workload, &directory.segments[i]) != NULL)
			directory.segments[nkept++] = directory.segments[i];
	directory.nsegments = nkept;

	List *inputs = gbm_merge_choose(&merger, &directory, policy);

	if (inputs == NIL)
		return false;
	merger.throttled = policy == GBM_MERGE_VACUUM_OLD;

	const GbmSegment *merged = gbm_replace_by_merge(&merger, inputs);

	/* The result takes the place of one input.  The others' ids match nothing any more. */
	*find_in_workload(workload, linitial(inputs)) = merged->row_map.bundle->id;
	return true;
}

static void
merge_all(Relation index, GbmMergePolicy policy)
{
	Workload workload = begin_workload(index);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap merge", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	while (merge_once(index, &workload, policy))
		MemoryContextReset(context);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
begin_round(Relation index)
{
	gbm_lock(index, GBM_REWRITE_LOCK, ExclusiveLock);
	gbm_lock(index, GBM_MERGE_LOCK, ExclusiveLock);
	gbm_lock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	gbm_directory_reclaim(index);
	gbm_flush(index);
	gbm_set_retry_pages(index, 0);
}

static void
end_round(Relation index)
{
	gbm_directory_reclaim(index);
	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	gbm_unlock(index, GBM_MERGE_LOCK, ExclusiveLock);
	gbm_unlock(index, GBM_REWRITE_LOCK, ExclusiveLock);
}

static void
run_vacuum_round(void *argument)
{
	Relation index = argument;

	begin_round(index);
	merge_all(index, GBM_MERGE_VACUUM_YOUNG);
	merge_all(index, GBM_MERGE_VACUUM_OLD);
	end_round(index);
}

bool
gbm_maintain_on_vacuum(Relation index)
{
	return gbm_try_optional_work(index, run_vacuum_round, index);
}

void
gbm_maintain_fully(Relation index)
{
	begin_round(index);
	merge_all(index, GBM_MERGE_COMPACT);
	end_round(index);
}
