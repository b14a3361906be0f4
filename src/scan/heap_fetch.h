/*
 * heap_fetch.h
 *	  Fetches the visible rows for ascending TIDs, visiting each heap page once.
 */
#ifndef GBM_HEAP_FETCH_H
#define GBM_HEAP_FETCH_H

#include "access/htup_details.h"
#include "engine/format.h"
#include "executor/tuptable.h"
#include "utils/snapshot.h"

typedef struct GbmHeapFetch
{
	Relation heap;
	Relation index; /* whose statistics count the fetches */
	Snapshot snapshot;
	uint64 nfetches;

	const GbmTid *tids;
	uint32 ntids;
	uint32 next_tid;
	uint32 next_to_warm;

	/* The current page is pinned but not locked. */
	Buffer buffer;
	int nvisible;
	int next_visible;
	OffsetNumber visible[MaxHeapTuplesPerPage];
	HeapTupleData tuple;

	int prefetch_distance;
	uint32 next_prefetch; /* in tids[] */
	int nprefetched;      /* pages ahead of the current one */
	int prefetch_credit;  /* pages for which to go on prefetching */
} GbmHeapFetch;

extern void gbm_heap_fetch_init(GbmHeapFetch *fetch, Relation heap, Relation index,
                                Snapshot snapshot);

/* Starts on other TIDs, which must stay put while they are read.  Gives up the current page. */
extern void gbm_heap_fetch_load(GbmHeapFetch *fetch, const GbmTid *tids, uint32 ntids);

/* Stores the next row in a buffer heap slot.  False when there is none left. */
extern bool gbm_heap_fetch_next(GbmHeapFetch *fetch, TupleTableSlot *slot);

#endif
