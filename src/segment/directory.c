/*
 * directory.c
 *	  Reads the directory, publishes changes to it, and works out which pages that frees.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "segment/directory.h"
#include "segment/directory_format.h"
#include "storage/bundle.h"
#include "storage/test_point.h"
#include "utils/memutils.h"
#include "utils/rel.h"

void
gbm_lost_page(Relation index)
{
	gbm_corrupted(index, "A page that is in use does not belong to its owner.");
}

bool
gbm_directory_read(Relation index, const GbmMeta *meta, GbmDirectory *directory)
{
	GbmExtent extent = {meta->directory_block, 0};
	GbmBundle bundle = {meta->directory_id, meta->directory_bytes, 1, &extent};
	GbmBlob blob = {&bundle, 0, bundle.nbytes};

	gbm_test_point("directory_read");
	if (!AllocSizeIsValid(blob.nbytes))
		gbm_corrupted(index, "The directory has an impossible size.");

	char *bytes = palloc(blob.nbytes);

	if (!gbm_blob_read(index, &blob, 0, blob.nbytes, bytes))
		return false;

	const char *fault =
		gbm_directory_decode(bytes, blob.nbytes, IndexRelationGetNumberOfKeyAttributes(index),
	                         meta->end_block, &directory->segments, &directory->nsegments);

	if (fault)
		gbm_corrupted(index, "%s", fault);
	return true;
}

GbmDirectory
gbm_directory_current(Relation index)
{
	GbmMeta meta;
	GbmDirectory directory;

	gbm_meta_read(index, &meta);
	if (!gbm_directory_read(index, &meta, &directory))
		gbm_lost_page(index);
	return directory;
}

static const GbmSegment *
find_segment(const List *segments, const GbmSegment *wanted)
{
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach (cell, segments)
	{
		const GbmSegment *segment = lfirst(cell);

		if (gbm_same_id(segment->row_map.bundle->id, wanted->row_map.bundle->id))
			return segment;
	}
	return NULL;
}

static int
compare_segments(const ListCell *cell_a, const ListCell *cell_b)
{
	const GbmSegment *a = lfirst(cell_a);
	const GbmSegment *b = lfirst(cell_b);

	if (a->first_block != b->first_block)
		return a->first_block < b->first_block ? -1 : 1;
	return (a->last_block > b->last_block) - (a->last_block < b->last_block);
}

/* Returns the segments after the change, in order, and adds the blocks that it frees. */
static List *
apply_change(Relation index, const GbmChange *change, GbmRuns *freed)
{
	GbmDirectory before = gbm_directory_current(index);
	List *after = list_copy(change->added);
	int nremoved = 0;

	for (int i = 0; i < before.nsegments; i++)
	{
		GbmSegment *segment = &before.segments[i];

		if (!find_segment(change->removed, segment))
		{
			after = lappend(after, segment);
			continue;
		}
		nremoved++;
		gbm_runs_add_bundle(freed, segment->dead.bundle);
		if (!find_segment(change->added, segment))
			gbm_runs_add_bundle(freed, segment->row_map.bundle);
	}
	if (nremoved != list_length(change->removed))
		elog(ERROR, "a segment of index \"%s\" vanished during maintenance",
		     RelationGetRelationName(index));
	list_sort(after, compare_segments);
	return after;
}

/* An index keeps its old version, which older releases read, until it gets something new. */
static uint32
version_needed(Relation index, const List *segments)
{
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	uint32 version = GBM_OLDEST_FORMAT_VERSION;
	ListCell *cell;

	foreach (cell, segments)
		version = Max(version, gbm_directory_version_needed(lfirst(cell), ncolumns));
	return version;
}

static void
switch_directory(Relation index, const GbmChange *change, const StringInfoData *bytes,
                 GbmRuns *freed)
{
	GbmBlobId id = gbm_random_id();
	BlockNumber block = bytes->len > 0 ? gbm_bundle_write_run(index, id, bytes->data, bytes->len)
	                                   : InvalidBlockNumber;
	GbmMetaEdit edit;

	gbm_test_point("before_publish");
	gbm_meta_edit_begin(index, &edit);
	gbm_runs_add(freed, edit.meta->directory_block, gbm_pages_for(edit.meta->directory_bytes));
	edit.meta->version = Max(edit.meta->version, version_needed(index, change->added));
	edit.meta->directory_id = id;
	edit.meta->directory_block = block;
	edit.meta->directory_bytes = bytes->len;
	if (change->consumed)
	{
		const GbmRuns *blocks = &change->consumed->blocks;

		gbm_pending_consume(&edit, change->consumed);
		for (uint32 i = 0; i < blocks->count; i++)
			gbm_runs_add(freed, blocks->runs[i].first_block, blocks->runs[i].npages);
	}
	gbm_space_give(&edit, freed);
	gbm_meta_edit_finish(&edit);
}

void
gbm_directory_publish(Relation index, const GbmChange *change)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap publish", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GbmRuns freed = {0};
	List *segments = apply_change(index, change, &freed);
	StringInfoData bytes;
	ListCell *cell;

	initStringInfo(&bytes);
	foreach (cell, segments)
		gbm_directory_encode(&bytes, lfirst(cell), IndexRelationGetNumberOfKeyAttributes(index));
	switch_directory(index, change, &bytes, &freed);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

void
gbm_directory_blocks(const GbmMeta *meta, const GbmDirectory *directory, GbmRuns *blocks)
{
	gbm_runs_add(blocks, meta->directory_block, gbm_pages_for(meta->directory_bytes));
	for (int i = 0; i < directory->nsegments; i++)
	{
		gbm_runs_add_bundle(blocks, directory->segments[i].row_map.bundle);
		gbm_runs_add_bundle(blocks, directory->segments[i].dead.bundle);
	}
}

/*
 * Inserters take and link their pages under the metapage's lock, so with that lock they have none
 * that is unpublished.  But it stops them, and cannot be cancelled.  So the pending list is
 * followed up to its tail beforehand, since only a flush could change that part.
 */
void
gbm_directory_reclaim(Relation index)
{
	GbmRuns in_use = {0};
	GbmMeta before;
	GbmMetaEdit edit;

	gbm_meta_read(index, &before);
	if (!before.may_have_orphans)
		return;

	GbmDirectory directory = gbm_directory_current(index);
	uint32 nclosed = Max(before.pending_pages, 1) - 1;

	gbm_directory_blocks(&before, &directory, &in_use);
	if (!gbm_pending_skip(index, &before, nclosed, &in_use))
		gbm_lost_page(index);
	gbm_test_point("reclaim_list_followed");

	gbm_meta_edit_begin(index, &edit);

	GbmMeta rest = *edit.meta;

	if (nclosed > 0)
		rest.pending_head = before.pending_head;
	rest.pending_ordinal += nclosed;
	rest.pending_pages -= nclosed;
	if (!gbm_pending_skip(index, &rest, rest.pending_pages, &in_use))
		gbm_lost_page(index);
	gbm_space_rebuild(&edit, &in_use);
	gbm_meta_edit_finish(&edit);
}
