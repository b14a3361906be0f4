/*
 * flush.c
 *	  Closes the pending list's tail and consumes the list, a batch of pages at a time.
 */
#include "postgres.h"

#include "segment/build/budget.h"
#include "segment/build/builder.h"
#include "segment/directory.h"
#include "segment/maintain/flush.h"
#include "segment/pending_row.h"
#include "storage/test_point.h"
#include "utils/memutils.h"

/* The copy of a batch takes this fraction of the memory, and the builder the rest. */
#define BATCH_SHARE 4
#define MIN_BATCH_PAGES 32

/* Fills the batch with the next rows.  False if there are none. */
static bool
decode_rows(Relation index, const char *rows, uint64 nbytes, uint64 *cursor, GbmRowBatch *batch)
{
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
	uint32 count = 0;

	for (; count < GBM_BATCH_ROWS &&
	       gbm_pending_row_decode(index, rows, nbytes, cursor, &batch->tids[count], values, isnull);
	     count++)
		for (int column = 0; column < ncolumns; column++)
		{
			batch->columns[column].values[count] = values[column];
			batch->columns[column].isnull[count] = isnull[column];
		}
	batch->count = count;
	return count > 0;
}

List *
gbm_flush_write(Relation index, const char *rows, uint64 nbytes, size_t memory_bytes)
{
	GbmBuilder *builder = gbm_builder_begin(index, memory_bytes, GBM_FALLBACK_ALWAYS, NULL, NULL);
	GbmRowBatch *batch = gbm_row_batch_create(index);
	uint64 cursor = 0;

	while (decode_rows(index, rows, nbytes, &cursor, batch))
		gbm_builder_add_batch(builder, batch);
	return gbm_builder_finish(builder);
}

/* Returns how many of the closed pages it consumed. */
static uint32
flush_batch(Relation index, uint32 closed_pages)
{
	size_t memory_bytes = gbm_maintenance_bytes();
	size_t batch_bytes = memory_bytes / BATCH_SHARE;
	size_t batch_pages = Max(batch_bytes / BLCKSZ, MIN_BATCH_PAGES);
	GbmMeta meta;
	GbmPendingRows rows;

	gbm_meta_read(index, &meta);
	meta.pending_pages = closed_pages;
	if (!gbm_pending_read(index, &meta, Min(batch_pages, closed_pages), &rows))
		gbm_lost_page(index);

	GbmChange change = {
		.added = gbm_flush_write(index, rows.bytes, rows.nbytes, memory_bytes - batch_bytes),
		.consumed = &rows};

	gbm_test_point("flush_written");
	gbm_directory_publish(index, &change);
	return rows.npages;
}

void
gbm_flush(Relation index)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap flush", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (uint32 closed_pages = gbm_pending_close_tail(index); closed_pages > 0;)
	{
		closed_pages -= flush_batch(index, closed_pages);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

void
gbm_set_retry_pages(Relation index, uint32 npages)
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
