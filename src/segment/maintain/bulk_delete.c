/*
 * bulk_delete.c
 *	  Gives segments new dead bitmaps, and drops those that have no row left.
 *
 * Flushes move rows from the pending list to young segments, and merges move them on, at last to
 * old ones.  The three are cleaned in that order, and each is locked until it is clean.  So no dead
 * row can move to where the cleaning has already been, and inserters are held up only briefly.
 */
#include "postgres.h"

#include "compat.h"

#include "engine/wah.h"
#include "segment/directory.h"
#include "segment/maintain/bulk_delete.h"
#include "segment/pending_row.h"
#include "segment/rows.h"
#include "segment/tid.h"
#include "storage/bundle.h"
#include "storage/maintenance_lock.h"
#include "storage/pending.h"
#include "storage/test_point.h"
#include "utils/memutils.h"

#define ROWS_PER_DELAY_POINT 8192

typedef struct Deleter
{
	Relation index;
	IndexBulkDeleteCallback is_dead;
	void *argument;
	uint64 nremoved;
} Deleter;

/* Clears the newly dead rows in live->groups, and returns their number. */
static uint32
find_dead(const Deleter *deleter, const GbmSegment *segment, GbmLiveRows *live)
{
	bool throttled = !gbm_segment_is_young(segment);
	GbmTidCursor cursor;
	uint32 ndead = 0;

	if (!gbm_tid_cursor_open(&cursor, deleter->index, segment))
		gbm_lost_page(deleter->index);
	for (uint32 position = 0; position < segment->nrows; position++)
	{
		ItemPointerData pointer;
		GbmTid tid;

		if (throttled && position % ROWS_PER_DELAY_POINT == 0)
			gbm_vacuum_delay_point();
		if (!gbm_tid_cursor_next(&cursor, &tid))
			gbm_lost_page(deleter->index);
		gbm_tid_to_pointer(tid, &pointer);
		if (gbm_row_is_live(live, position) && deleter->is_dead(&pointer, deleter->argument))
		{
			live->groups[position / GBM_GROUP_BITS] &= ~(1u << (position % GBM_GROUP_BITS));
			ndead++;
		}
	}
	return ndead;
}

/* Writes the complement of the live rows.  It compresses in place, which destroys live->groups. */
static GbmBlob
write_dead_bitmap(Relation index, const GbmSegment *segment, GbmLiveRows *live)
{
	/* The high half of an id picks the GPU, which must be the one that has the rest. */
	GbmBlobId id = {segment->row_map.bundle->id.high, gbm_random_id().low};
	uint32 *words = live->groups;

	for (uint32 group = 0; group < live->ngroups; group++)
		words[group] = ~words[group] & gbm_group_mask(segment->nrows, group);

	uint32 starts[2] = {0, gbm_wah_compress(words, live->ngroups, words)};
	size_t nbytes = starts[1] * sizeof(uint32);
	GbmBundleWriter *writer = gbm_bundle_begin(index, id, nbytes + BLCKSZ);

	gbm_bundle_write(writer, words, nbytes);
	gbm_bundle_write(writer, starts, sizeof(starts));

	GbmBlob blob = gbm_bundle_end_blob(writer);

	gbm_bundle_finish(writer);
	return blob;
}

static void
clean_segment(Deleter *deleter, GbmSegment *segment, GbmChange *change)
{
	GbmLiveRows live;

	if (!gbm_live_rows_read(deleter->index, segment, &live))
		gbm_lost_page(deleter->index);

	uint32 ndead = find_dead(deleter, segment, &live);

	deleter->nremoved += ndead;
	if (ndead > 0)
		change->removed = lappend(change->removed, segment);
	if (ndead > 0 && ndead < gbm_segment_live_rows(segment))
	{
		GbmSegment *cleaned = palloc(sizeof(GbmSegment));

		*cleaned = *segment;
		cleaned->ndead += ndead;
		cleaned->dead = write_dead_bitmap(deleter->index, segment, &live);
		change->added = lappend(change->added, cleaned);
	}
	pfree(live.groups);
	pfree(live.before);
}

static void
clean_segments(Deleter *deleter, const GbmDirectory *directory, bool young)
{
	GbmChange change = {0};

	for (int i = 0; i < directory->nsegments; i++)
		if (gbm_segment_is_young(&directory->segments[i]) == young)
			clean_segment(deleter, &directory->segments[i], &change);
	gbm_test_point(young ? "young_segments_cleaned" : "old_segments_cleaned");
	if (change.removed == NIL)
		return;
	gbm_lock(deleter->index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	gbm_directory_publish(deleter->index, &change);
	gbm_unlock(deleter->index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
}

static void
advance_delete_counter(Relation index)
{
	GbmMetaEdit edit;

	gbm_meta_edit_begin(index, &edit);
	edit.meta->delete_counter++;
	gbm_meta_edit_finish(&edit);
}

uint64
gbm_bulk_delete(Relation index, IndexBulkDeleteCallback is_dead, void *argument)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "gpubitmap bulk delete",
	                                              ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Deleter deleter = {index, is_dead, argument, 0};

	gbm_lock(index, GBM_REWRITE_LOCK, ExclusiveLock);
	gbm_lock(index, GBM_MERGE_LOCK, ExclusiveLock);
	gbm_lock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	gbm_directory_reclaim(index);
	deleter.nremoved = gbm_pending_rows_delete(index, is_dead, argument);

	GbmDirectory directory = gbm_directory_current(index);

	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	clean_segments(&deleter, &directory, true);
	gbm_unlock(index, GBM_MERGE_LOCK, ExclusiveLock);
	clean_segments(&deleter, &directory, false);

	/*
	 * A reader may have seen a TID before it was removed, and be yet to read the tail.  Closing the
	 * tail keeps a new row with the same TID out of it.  This is needed even if nothing was removed
	 * just now, since an earlier bulk delete may have removed the TID and then failed.
	 */
	(void) gbm_pending_close_tail(index);
	advance_delete_counter(index);
	gbm_unlock(index, GBM_REWRITE_LOCK, ExclusiveLock);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return deleter.nremoved;
}
