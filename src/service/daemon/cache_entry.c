/*
 * cache_entry.c
 *	  A chained hash table of blobs, and the choice of which to evict.
 */
#include <stdlib.h>

#include "service/daemon/cache_entry.h"

#define FIRST_BUCKETS 1024

bool
gbm_entries_init(GbmCacheEntries *entries)
{
	*entries = (GbmCacheEntries){.nbuckets = FIRST_BUCKETS};
	for (int queue = 0; queue < GBM_QUEUE_COUNT; queue++)
		gbm_list_init(&entries->queues[queue]);
	entries->buckets = calloc(FIRST_BUCKETS, sizeof(GbmCacheEntry *));
	return entries->buckets != NULL;
}

static GbmCacheEntry **
bucket_of(const GbmCacheEntries *entries, const GbmCacheEntry *entry)
{
	return &entries->buckets[gbm_blob_id_hash(entry->info.id) & (entries->nbuckets - 1)];
}

static void
chain(GbmCacheEntries *entries, GbmCacheEntry *entry)
{
	GbmCacheEntry **bucket = bucket_of(entries, entry);

	entry->next = *bucket;
	*bucket = entry;
}

/* Without memory for a larger table, the chains just get longer. */
static void
grow(GbmCacheEntries *entries)
{
	GbmCacheEntry **old_buckets = entries->buckets;
	uint64_t old_nbuckets = entries->nbuckets;
	GbmCacheEntry **buckets = calloc(2 * old_nbuckets, sizeof(GbmCacheEntry *));

	if (buckets == NULL)
		return;
	entries->buckets = buckets;
	entries->nbuckets = 2 * old_nbuckets;
	for (uint64_t i = 0; i < old_nbuckets; i++)
	{
		for (GbmCacheEntry *entry = old_buckets[i], *next; entry != NULL; entry = next)
		{
			next = entry->next;
			chain(entries, entry);
		}
	}
	free(old_buckets);
}

void
gbm_entries_insert(GbmCacheEntries *entries, GbmCacheEntry *entry)
{
	if (++entries->count > entries->nbuckets / 2)
		grow(entries);
	chain(entries, entry);
}

void
gbm_entries_remove(GbmCacheEntries *entries, GbmCacheEntry *entry)
{
	GbmCacheEntry **place = bucket_of(entries, entry);

	while (*place != entry)
		place = &(*place)->next;
	*place = entry->next;
	entries->count--;
}

static GbmCacheEntry *
queued(const GbmList *queue, GbmList *link)
{
	return link == queue ? NULL : GBM_LIST_MEMBER(GbmCacheEntry, link, link);
}

/* Of blobs that are read together, those of one segment go first, since a task needs them all. */
static bool
is_colder(const GbmCacheEntry *entry, const GbmCacheEntry *other)
{
	return entry->heat != other->heat ? entry->heat < other->heat
	                                  : entry->info.id.high < other->info.id.high;
}

static GbmCacheEntry *
coldest_of(GbmCacheEntries *entries)
{
	GbmCacheEntry *coldest = NULL;

	for (GbmList *queue = entries->queues; queue < entries->queues + GBM_QUEUE_COUNT; queue++)
	{
		for (GbmList *link = queue->next; link != queue; link = link->next)
		{
			if (coldest == NULL || is_colder(queued(queue, link), coldest))
				coldest = queued(queue, link);
		}
	}
	return coldest;
}

/*
 * A request larger than the cache evicts what it loaded last, so that it displaces little else and
 * finds its first blobs again next time.  Blobs that were used twice outlast those used once, but
 * only in three quarters of the cache, so that a new working set can establish itself.
 */
GbmCacheEntry *
gbm_entries_victim(GbmCacheEntries *entries, uint64_t capacity_bytes, bool by_heat)
{
	GbmCacheEntry *oldest[GBM_QUEUE_COUNT];
	GbmList *streamed = &entries->queues[GBM_QUEUE_STREAMED];
	uint64_t now_ns = gbm_clock_ns();

	for (int queue = 0; queue < GBM_QUEUE_COUNT; queue++)
	{
		oldest[queue] = queued(&entries->queues[queue], entries->queues[queue].next);
		if (oldest[queue] != NULL && gbm_entry_is_stale(oldest[queue], now_ns))
			return oldest[queue];
	}
	if (by_heat)
		return coldest_of(entries);
	if (oldest[GBM_QUEUE_STREAMED] != NULL)
		return queued(streamed, streamed->previous);
	if (oldest[GBM_QUEUE_ONCE] == NULL ||
	    entries->queue_bytes[GBM_QUEUE_FREQUENT] > capacity_bytes / 4 * 3)
		return oldest[GBM_QUEUE_FREQUENT];
	return oldest[GBM_QUEUE_ONCE];
}
