/*
 * cache.c
 *	  Pins, reservations and evictions.
 */
#include <string.h>

#include "service/daemon/cache.h"
#include "service/daemon/cache_state.h"
#include "service/daemon/watchdog.h"

/* Once a request has waited this long for room, no other may overtake it. */
#define STARVING_NS (100 * GBM_NS_PER_MS)

GbmCache *
gbm_cache_create(GbmDevice *device)
{
	GbmCache *cache = calloc(1, sizeof(GbmCache));

	if (cache == NULL || !gbm_entries_init(&cache->entries))
	{
		free(cache);
		return NULL;
	}
	gbm_monitor_init(&cache->monitor);
	gbm_list_init(&cache->waiters);
	cache->device = device;
	return cache;
}

void
gbm_cache_set_capacity(GbmCache *cache, uint64_t capacity_bytes)
{
	gbm_monitor_enter(&cache->monitor);
	cache->capacity_bytes = capacity_bytes;
	gbm_monitor_leave(&cache->monitor);
}

uint64_t
gbm_cache_capacity(GbmCache *cache)
{
	gbm_monitor_enter(&cache->monitor);

	uint64_t capacity_bytes = cache->capacity_bytes;

	gbm_monitor_leave(&cache->monitor);
	return capacity_bytes;
}

void
gbm_cache_status(GbmCache *cache, GbmCacheStatus *status)
{
	gbm_monitor_enter(&cache->monitor);
	*status = cache->status;
	status->blobs = cache->entries.count;
	gbm_monitor_leave(&cache->monitor);
}

/* For an entry that is resident and not pinned.  unload_entry() follows, outside the monitor. */
static void
remove_entry(GbmCache *cache, GbmCacheEntry *entry)
{
	gbm_entries_dequeue(&cache->entries, entry);
	gbm_entries_remove(&cache->entries, entry);
	cache->status.cached_bytes -= entry->nbytes;
}

static void
unload_entry(GbmCache *cache, GbmCacheEntry *entry)
{
	gbm_watch_progress();
	cache->device->unload(cache->device, entry->resident);
	gbm_watch_end();
	free(entry);
}

/* Leaves the monitor, having evicted what is too much. */
static void
evict_and_leave(GbmCache *cache, uint64_t keep_bytes, bool by_heat)
{
	GbmCacheEntry *victims = NULL;
	GbmCacheEntry *entry;

	if (keep_bytes > cache->capacity_bytes)
		keep_bytes = cache->capacity_bytes;
	while (cache->status.cached_bytes > keep_bytes &&
	       (entry = gbm_entries_victim(&cache->entries, cache->capacity_bytes, by_heat)) != NULL)
	{
		remove_entry(cache, entry);
		cache->status.evictions++;
		entry->next = victims;
		victims = entry;
	}
	gbm_monitor_leave(&cache->monitor);

	while ((entry = victims) != NULL)
	{
		victims = entry->next;
		unload_entry(cache, entry);
	}
}

void
gbm_cache_discard(GbmCache *cache, GbmBlobId id)
{
	gbm_monitor_enter(&cache->monitor);

	GbmCacheEntry *entry = gbm_entries_find(&cache->entries, id);

	/* An entry that is not resident is always pinned. */
	bool is_idle = entry != NULL && entry->npins == 0;

	if (is_idle)
		remove_entry(cache, entry);
	gbm_monitor_leave(&cache->monitor);
	if (is_idle)
		unload_entry(cache, entry);
}

void
gbm_cache_shrink(GbmCache *cache, uint64_t keep_bytes)
{
	gbm_monitor_enter(&cache->monitor);
	evict_and_leave(cache, keep_bytes, false);
}

void
gbm_cache_find_absent(GbmCache *cache, const GbmBlobInfo *blobs, uint32_t nblobs, bool *absent)
{
	gbm_monitor_enter(&cache->monitor);
	for (uint32_t i = 0; i < nblobs; i++)
	{
		const GbmCacheEntry *entry = gbm_entries_find(&cache->entries, blobs[i].id);

		absent[i] = entry == NULL || entry->state != GBM_ENTRY_RESIDENT;
	}
	gbm_monitor_leave(&cache->monitor);
}

static bool
describes(const GbmBlobInfo *info, const GbmCacheEntry *entry)
{
	return memcmp(info, &entry->info, sizeof(*info)) == 0;
}

static void
pin_entry(GbmCache *cache, GbmCacheEntry *entry, float heat)
{
	if (entry->npins++ == 0)
	{
		cache->status.pinned_bytes += entry->nbytes;
		if (entry->state == GBM_ENTRY_RESIDENT)
			gbm_entries_dequeue(&cache->entries, entry);
	}
	if (entry->state == GBM_ENTRY_RESIDENT)
	{
		entry->queue = GBM_QUEUE_FREQUENT;
		entry->heat += heat;
		cache->read_bytes += entry->nbytes;
		cache->status.hits++;
	}
}

static void
unpin_entries(GbmCache *cache, GbmCacheEntry **entries, uint32_t nentries)
{
	uint64_t now_ns = gbm_clock_ns();

	for (uint32_t i = 0; i < nentries; i++)
	{
		GbmCacheEntry *entry = entries[i];

		if (--entry->npins > 0)
			continue;
		cache->status.pinned_bytes -= entry->nbytes;
		if (entry->state == GBM_ENTRY_RESIDENT)
		{
			entry->used_ns = now_ns;
			gbm_entries_enqueue(&cache->entries, entry);
			continue;
		}
		cache->status.cached_bytes -= entry->nbytes;
		gbm_entries_remove(&cache->entries, entry);
		free(entry);
	}
	if (!gbm_list_is_empty(&cache->waiters))
		gbm_monitor_wake_all(&cache->monitor);
}

void
gbm_cache_unpin(GbmPins *pins)
{
	if (!pins->held)
		return;
	gbm_monitor_enter(&pins->cache->monitor);
	unpin_entries(pins->cache, pins->entries, pins->nblobs);
	gbm_cache_cool(pins->cache);
	gbm_monitor_leave(&pins->cache->monitor);
	pins->held = false;
}

bool
gbm_cache_pin_resident(GbmPins *pins)
{
	GbmCache *cache = pins->cache;

	gbm_monitor_enter(&cache->monitor);
	pins->held = !cache->starving;
	for (uint32_t i = 0; i < pins->nblobs && pins->held; i++)
	{
		GbmCacheEntry *entry = gbm_entries_find(&cache->entries, pins->blobs[i].id);

		pins->entries[i] = entry;
		pins->held = entry != NULL && entry->state == GBM_ENTRY_RESIDENT &&
		             describes(&pins->blobs[i], entry);
	}
	for (uint32_t i = 0; i < pins->nblobs && pins->held; i++)
	{
		pin_entry(cache, pins->entries[i], pins->heat);
		pins->resident[i] = pins->entries[i]->resident;
	}
	gbm_monitor_leave(&cache->monitor);
	return pins->held;
}

/* By how much the pinned bytes would grow.  *total_bytes includes what is pinned already. */
static uint64_t
bytes_to_pin(const GbmPins *pins, uint64_t *total_bytes)
{
	GbmCache *cache = pins->cache;
	uint64_t growth_bytes = 0;

	*total_bytes = 0;
	for (uint32_t i = 0; i < pins->nblobs; i++)
	{
		const GbmCacheEntry *entry = gbm_entries_find(&cache->entries, pins->blobs[i].id);
		uint64_t nbytes = entry != NULL
		                      ? entry->nbytes
		                      : cache->device->resident_bound(cache->device, &pins->blobs[i]);

		*total_bytes += nbytes;
		if (entry == NULL || entry->npins == 0)
			growth_bytes += nbytes;
	}
	return growth_bytes;
}

static GbmOutcome
wait_for_room(const GbmPins *pins, GbmPeer *peer, const GbmList *waiter)
{
	GbmCache *cache = pins->cache;
	uint64_t start_ns = gbm_clock_ns();

	for (;;)
	{
		if (cache->waiters.next == waiter)
		{
			uint64_t total_bytes;
			uint64_t growth_bytes = bytes_to_pin(pins, &total_bytes);

			if (total_bytes > cache->capacity_bytes)
				return gbm_peer_fail(peer, GBM_OUTCOME_TOO_LARGE,
				                     "one segment needs %llu kB of memory, and the limit "
				                     "leaves %llu kB for the cache",
				                     (unsigned long long) (total_bytes + 1023) / 1024,
				                     (unsigned long long) cache->capacity_bytes / 1024);
			if (cache->status.pinned_bytes + growth_bytes <= cache->capacity_bytes)
				return GBM_OUTCOME_OK;
			cache->starving = gbm_clock_ns() - start_ns > STARVING_NS;
		}
		gbm_monitor_wait(&cache->monitor, GBM_CACHE_WAIT_MS);
		if (gbm_peer_has_left(peer))
			return GBM_OUTCOME_ABANDONED;
	}
}

static GbmCacheEntry *
reserve_entry(GbmCache *cache, const GbmBlobInfo *info, bool streamed)
{
	GbmCacheEntry *entry = malloc(sizeof(GbmCacheEntry));

	if (entry == NULL)
		return NULL;
	*entry = (GbmCacheEntry){.info = *info,
	                         .nbytes = cache->device->resident_bound(cache->device, info),
	                         .state = GBM_ENTRY_ABSENT,
	                         .queue = streamed ? GBM_QUEUE_STREAMED : GBM_QUEUE_ONCE,
	                         .heat = gbm_cache_first_heat(cache, info)};
	gbm_entries_insert(&cache->entries, entry);
	cache->status.cached_bytes += entry->nbytes;
	return entry;
}

static GbmOutcome
pin_or_reserve(GbmPins *pins, GbmPeer *peer)
{
	GbmCache *cache = pins->cache;

	for (uint32_t i = 0; i < pins->nblobs; i++)
	{
		GbmCacheEntry *entry = gbm_entries_find(&cache->entries, pins->blobs[i].id);

		if (entry == NULL)
			entry = reserve_entry(cache, &pins->blobs[i], pins->streamed);
		if (entry == NULL || !describes(&pins->blobs[i], entry))
		{
			GbmOutcome outcome =
				entry == NULL ? gbm_peer_fail(peer, GBM_OUTCOME_NO_MEMORY, GBM_OUT_OF_HOST_MEMORY)
							  : gbm_peer_fail(peer, GBM_OUTCOME_CORRUPT, "two blobs share an id");

			unpin_entries(cache, pins->entries, i);
			return outcome;
		}
		pin_entry(cache, entry, pins->heat);
		pins->entries[i] = entry;
	}
	pins->held = true;
	return GBM_OUTCOME_OK;
}

GbmOutcome
gbm_cache_pin(GbmPins *pins, GbmPeer *peer)
{
	GbmCache *cache = pins->cache;
	GbmList waiter;

	gbm_monitor_enter(&cache->monitor);
	gbm_list_insert_before(&cache->waiters, &waiter);

	GbmOutcome outcome = wait_for_room(pins, peer, &waiter);

	if (cache->waiters.next == &waiter)
		cache->starving = false;
	gbm_list_remove(&waiter);
	if (!gbm_list_is_empty(&cache->waiters))
		gbm_monitor_wake_all(&cache->monitor);
	if (outcome == GBM_OUTCOME_OK)
		outcome = pin_or_reserve(pins, peer);
	evict_and_leave(cache, UINT64_MAX, pins->by_heat);
	return outcome;
}
