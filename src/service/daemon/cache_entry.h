/*
 * cache_entry.h
 *	  The cache's entries, the table that finds them and the queues that order their eviction.
 *
 * Private to the cache, whose monitor covers all of it.
 */
#ifndef GBM_CACHE_ENTRY_H
#define GBM_CACHE_ENTRY_H

#include <stdbool.h>
#include <stddef.h>

#include "engine/format.h"
#include "service/daemon/list.h"
#include "service/protocol/clock.h"

/* Nothing says when an index is dropped, nor always when a segment is.  Its blobs grow stale. */
#define GBM_STALE_NS (300 * GBM_NS_PER_S)

typedef enum GbmEntryState
{
	GBM_ENTRY_ABSENT,
	GBM_ENTRY_LOADING,
	GBM_ENTRY_RESIDENT
} GbmEntryState;

typedef enum GbmQueue
{
	GBM_QUEUE_STREAMED, /* used once, by a request that is larger than the cache */
	GBM_QUEUE_ONCE,
	GBM_QUEUE_FREQUENT,
	GBM_QUEUE_COUNT
} GbmQueue;

typedef struct GbmCacheEntry GbmCacheEntry;
struct GbmCacheEntry
{
	GbmBlobInfo info;
	GbmCacheEntry *next; /* in its bucket, or among victims */
	GbmList link;        /* in its queue, while it is resident and not pinned */
	void *resident;
	uint64_t nbytes;     /* on the card; an upper bound until it is resident */
	uint64_t used_ns;    /* when it was last unpinned */
	uint64_t claimed_ns; /* when a request last set out to fetch it */
	uint32_t npins;
	GbmEntryState state;
	GbmQueue queue;
	float heat; /* see heat.h */
};

typedef struct GbmCacheEntries
{
	GbmCacheEntry **buckets;
	uint64_t nbuckets; /* a power of 2 */
	uint64_t count;
	GbmList queues[GBM_QUEUE_COUNT]; /* least recently used first */
	uint64_t queue_bytes[GBM_QUEUE_COUNT];
} GbmCacheEntries;

/* For an entry that is not pinned. */
static inline bool
gbm_entry_is_stale(const GbmCacheEntry *entry, uint64_t now_ns)
{
	return now_ns > entry->used_ns + GBM_STALE_NS;
}

/* Ids are random, except that neighbouring blobs differ by little more than their offsets. */
static inline uint64_t
gbm_blob_id_hash(GbmBlobId id)
{
	return ((id.high ^ id.low) * UINT64_C(0x9E3779B97F4A7C15)) >> 32;
}

static inline GbmCacheEntry *
gbm_entries_find(const GbmCacheEntries *entries, GbmBlobId id)
{
	GbmCacheEntry *entry = entries->buckets[gbm_blob_id_hash(id) & (entries->nbuckets - 1)];

	while (entry != NULL && (entry->info.id.low != id.low || entry->info.id.high != id.high))
		entry = entry->next;
	return entry;
}

static inline void
gbm_entries_enqueue(GbmCacheEntries *entries, GbmCacheEntry *entry)
{
	gbm_list_insert_before(&entries->queues[entry->queue], &entry->link);
	entries->queue_bytes[entry->queue] += entry->nbytes;
}

static inline void
gbm_entries_dequeue(GbmCacheEntries *entries, GbmCacheEntry *entry)
{
	gbm_list_remove(&entry->link);
	entries->queue_bytes[entry->queue] -= entry->nbytes;
}

/* False if out of memory. */
extern bool gbm_entries_init(GbmCacheEntries *entries);

extern void gbm_entries_insert(GbmCacheEntries *entries, GbmCacheEntry *entry);
extern void gbm_entries_remove(GbmCacheEntries *entries, GbmCacheEntry *entry);

/* The queued entry to evict next, or NULL. */
extern GbmCacheEntry *gbm_entries_victim(GbmCacheEntries *entries, uint64_t capacity_bytes,
                                         bool by_heat);

#endif
