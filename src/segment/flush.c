/*
 * flush.c
 *	  Seals the pending list and consumes it, a batch of pages at a time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "segment/budget.h"
#include "segment/builder.h"
#include "segment/directory.h"
#include "segment/flush.h"
#include "segment/pending_row.h"
#include "segment/tid.h"
#include "storage/test_point.h"
#include "utils/memutils.h"

/* The copy of a batch takes this fraction of the memory, and the builder the rest. */
#define BATCH_SHARE 4
#define MIN_BATCH_PAGES 32

typedef struct Filter
{
	IndexBulkDeleteCallback is_dead; /* or NULL */
	void *argument;
	uint64 ndropped;
} Filter;

static bool
is_dropped(Filter *filter, GbmTid tid)
{
	ItemPointerData pointer;

	gbm_tid_to_pointer(tid, &pointer);
	if (!filter->is_dead || !filter->is_dead(&pointer, filter->argument))
		return false;
	filter->ndropped++;
	return true;
}

static List *
build_segments(Relation index, const GbmPendingRows *rows, Filter *filter, size_t memory_bytes)
{
	GbmBuilder *builder = gbm_builder_begin(index, memory_bytes, GBM_FALLBACK_ALWAYS);
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
	uint64 cursor = 0;
	GbmTid tid;

	while (gbm_pending_row_decode(index, rows->bytes, rows->nbytes, &cursor, &tid, values, isnull))
	{
		CHECK_FOR_INTERRUPTS();
		if (!is_dropped(filter, tid) && gbm_builder_add(builder, tid, values, isnull))
			gbm_builder_cut(builder);
	}
	return gbm_builder_finish(builder);
}

/* Returns how many of the sealed pages it consumed. */
static uint32
flush_batch(Relation index, uint32 sealed_pages, Filter *filter)
{
	size_t memory_bytes = gbm_maintenance_bytes();
	size_t batch_bytes = memory_bytes / BATCH_SHARE;
	size_t batch_pages = Max(batch_bytes / BLCKSZ, MIN_BATCH_PAGES);
	GbmMeta meta;
	GbmPendingRows rows;

	gbm_meta_read(index, &meta);
	meta.pending_pages = sealed_pages;
	if (!gbm_pending_read(index, &meta, Min(batch_pages, sealed_pages), &rows))
		gbm_lost_page(index);

	GbmChange change = {.added = build_segments(index, &rows, filter, memory_bytes - batch_bytes),
	                    .consumed = &rows};

	gbm_test_point("flush_written");
	gbm_directory_publish(index, &change);
	return rows.npages;
}

uint64
gbm_flush(Relation index, IndexBulkDeleteCallback is_dead, void *argument)
{
	Filter filter = {is_dead, argument, 0};
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap flush", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (uint32 sealed_pages = gbm_pending_seal(index); sealed_pages > 0;)
	{
		sealed_pages -= flush_batch(index, sealed_pages, &filter);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return filter.ndropped;
}
