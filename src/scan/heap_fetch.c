/*
 * heap_fetch.c
 *	  The page loop of a scan.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/spccache.h"

#include "compat.h"
#include "engine/prefetch.h"
#include "internals/warm.h"
#include "scan/heap_fetch.h"

/* Prefetching a cached page is wasted work, so it stops after this many hits in a row. */
#define PREFETCH_CREDIT_PAGES 64

/* Of one page.  More than these share their misses, and the hardware's prefetcher finds them. */
#define MAX_WARMED_TUPLES 4
#define CACHE_LINE_BYTES 64

void
gbm_heap_fetch_init(GbmHeapFetch *fetch, Relation heap, Relation index, Snapshot snapshot)
{
	*fetch = (GbmHeapFetch){.heap = heap, .index = index, .snapshot = snapshot};
	fetch->buffer = InvalidBuffer;
	fetch->prefetch_distance = get_tablespace_io_concurrency(heap->rd_rel->reltablespace);
	fetch->tuple.t_tableOid = RelationGetRelid(heap);
}

void
gbm_heap_fetch_load(GbmHeapFetch *fetch, const GbmTid *tids, uint32 ntids)
{
	if (BufferIsValid(fetch->buffer))
		ReleaseBuffer(fetch->buffer);
	fetch->buffer = InvalidBuffer;
	fetch->tids = tids;
	fetch->ntids = ntids;
	fetch->next_tid = fetch->next_prefetch = fetch->next_to_warm = 0;
	fetch->nvisible = fetch->next_visible = fetch->nprefetched = 0;
}

static uint32
end_of_page(const GbmHeapFetch *fetch, uint32 place)
{
	BlockNumber block = GBM_TID_BLOCK(fetch->tids[place]);

	while (place < fetch->ntids && GBM_TID_BLOCK(fetch->tids[place]) == block)
		place++;
	return place;
}

static void
prefetch(GbmHeapFetch *fetch, bool missed_cache)
{
	fetch->prefetch_credit =
		missed_cache ? PREFETCH_CREDIT_PAGES : Max(0, fetch->prefetch_credit - 1);
	fetch->nprefetched = Max(0, fetch->nprefetched - 1);
	fetch->next_prefetch = Max(fetch->next_prefetch, fetch->next_tid);

	while (fetch->prefetch_credit > 0 && fetch->nprefetched < fetch->prefetch_distance &&
	       fetch->next_prefetch < fetch->ntids)
	{
		BlockNumber block = GBM_TID_BLOCK(fetch->tids[fetch->next_prefetch]);

		/* The kernel reads ahead by itself in a run of pages, and advice would only upset that. */
		if (block != GBM_TID_BLOCK(fetch->tids[fetch->next_prefetch - 1]) + 1)
			PrefetchBuffer(fetch->heap, MAIN_FORKNUM, block);
		fetch->next_prefetch = end_of_page(fetch, fetch->next_prefetch);
		fetch->nprefetched++;
	}
}

/* The page is not pinned.  If it has changed, a wrong line is fetched, which does no harm. */
static void
warm_tuples(Page page, const GbmTid *tids, uint32 ntids)
{
#ifndef USE_VALGRIND
	for (uint32 i = 0; i < Min(ntids, MAX_WARMED_TUPLES); i++)
	{
		ItemId item = PageGetItemId(page, Min(GBM_TID_OFFSET(tids[i]), MaxHeapTuplesPerPage));
		const char *tuple = page + ItemIdGetOffset(item) % BLCKSZ;

		gbm_prefetch(tuple);
		gbm_prefetch(tuple + CACHE_LINE_BYTES - 1);
	}
#endif
}

static void
warm_pages(GbmHeapFetch *fetch)
{
	uint32 starts[GBM_WARM_PAGES + 1] = {fetch->next_to_warm};
	BlockNumber blocks[GBM_WARM_PAGES];
	Page pages[GBM_WARM_PAGES];
	int count = 0;

	for (; count < GBM_WARM_PAGES && starts[count] < fetch->ntids; count++)
	{
		blocks[count] = GBM_TID_BLOCK(fetch->tids[starts[count]]);
		starts[count + 1] = end_of_page(fetch, starts[count]);
	}
	fetch->next_to_warm = starts[count];
	gbm_warm_blocks(fetch->heap, blocks, count, pages);
	for (int i = 0; i < count; i++)
	{
		if (pages[i] != NULL)
			warm_tuples(pages[i], fetch->tids + starts[i], starts[i + 1] - starts[i]);
	}
}

static void
read_page(GbmHeapFetch *fetch)
{
	uint32 first = fetch->next_tid;
	BlockNumber block = GBM_TID_BLOCK(fetch->tids[first]);
	int64 reads_before = pgBufferUsage.shared_blks_read;

	CHECK_FOR_INTERRUPTS();
	if (first == fetch->next_to_warm)
		warm_pages(fetch);
	fetch->next_tid = end_of_page(fetch, first);
	fetch->nfetches += fetch->next_tid - first;
	fetch->nvisible = fetch->next_visible = 0;
	fetch->buffer = ReleaseAndReadBuffer(fetch->buffer, fetch->heap, block);
	prefetch(fetch, pgBufferUsage.shared_blks_read != reads_before);
	heap_page_prune_opt(fetch->heap, fetch->buffer);

	LockBuffer(fetch->buffer, BUFFER_LOCK_SHARE);
	for (uint32 i = first; i < fetch->next_tid && fetch->nvisible < MaxHeapTuplesPerPage; i++)
	{
		ItemPointerData tid;
		HeapTupleData tuple;

		/* The index holds the root of a HOT chain.  This moves tid to the visible member. */
		ItemPointerSet(&tid, block, GBM_TID_OFFSET(fetch->tids[i]));
		if (heap_hot_search_buffer(&tid, fetch->heap, fetch->buffer, fetch->snapshot, &tuple, NULL,
		                           true))
			fetch->visible[fetch->nvisible++] = ItemPointerGetOffsetNumber(&tid);
	}
	LockBuffer(fetch->buffer, BUFFER_LOCK_UNLOCK);
}

bool
gbm_heap_fetch_next(GbmHeapFetch *fetch, TupleTableSlot *slot)
{
	while (fetch->next_visible == fetch->nvisible)
	{
		if (fetch->next_tid == fetch->ntids)
			return false;
		read_page(fetch);
	}

	/* The pin keeps the page from being pruned, so visible tuples stay where they are. */
	OffsetNumber offset = fetch->visible[fetch->next_visible++];
	Page page = BufferGetPage(fetch->buffer);
	ItemId item = PageGetItemId(page, offset);

	fetch->tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
	fetch->tuple.t_len = ItemIdGetLength(item);
	ItemPointerSet(&fetch->tuple.t_self, GBM_TID_BLOCK(fetch->tids[fetch->next_tid - 1]), offset);
	ExecStoreBufferHeapTuple(&fetch->tuple, slot, fetch->buffer);
	pgstat_count_heap_fetch(fetch->index);
	return true;
}
