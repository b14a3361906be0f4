/*
 * cache_load.c
 *	  Decides which request fetches an absent blob, and records its loading.
 */
#include "service/daemon/cache.h"
#include "service/daemon/cache_state.h"

/* For this long, a blob is left to the request that set out to fetch it. */
#define CLAIM_NS (250 * GBM_NS_PER_MS)

static uint32_t
claim_some(GbmPins *pins, uint32_t first, uint64_t max_bytes, uint32_t *wanted, bool *all_resident)
{
	uint64_t now_ns = gbm_clock_ns();
	uint64_t nbytes = 0;
	uint32_t nwanted = 0;

	*all_resident = true;
	for (uint32_t i = first; i < pins->nblobs && nwanted < GBM_MAX_WANTED_BLOBS; i++)
	{
		GbmCacheEntry *entry = pins->entries[i];

		pins->resident[i] = entry->resident;
		if (entry->state != GBM_ENTRY_RESIDENT)
			*all_resident = false;
		if (entry->state != GBM_ENTRY_ABSENT ||
		    (entry->claimed_ns != 0 && now_ns < entry->claimed_ns + CLAIM_NS))
			continue;
		nbytes += entry->info.nbytes;
		if (nwanted > 0 && nbytes > max_bytes)
			break;
		entry->claimed_ns = now_ns;
		wanted[nwanted++] = i;
	}
	return nwanted;
}

uint32_t
gbm_cache_claim(GbmPins *pins, uint64_t max_bytes, uint32_t *wanted)
{
	uint32_t nwanted;
	bool all_resident;

	gbm_monitor_enter(&pins->cache->monitor);
	while ((nwanted = claim_some(pins, 0, max_bytes, wanted, &all_resident)) == 0 && !all_resident)
		gbm_monitor_wait(&pins->cache->monitor, GBM_CACHE_WAIT_MS);
	gbm_monitor_leave(&pins->cache->monitor);
	return nwanted;
}

uint32_t
gbm_cache_claim_after(GbmPins *pins, uint32_t blob, uint64_t max_bytes, uint32_t *wanted)
{
	bool all_resident;

	gbm_monitor_enter(&pins->cache->monitor);

	uint32_t nwanted = claim_some(pins, blob + 1, max_bytes, wanted, &all_resident);

	gbm_monitor_leave(&pins->cache->monitor);
	return nwanted;
}

bool
gbm_cache_begin_load(GbmPins *pins, uint32_t blob)
{
	GbmCacheEntry *entry = pins->entries[blob];

	gbm_monitor_enter(&pins->cache->monitor);

	bool absent = entry->state == GBM_ENTRY_ABSENT;

	if (absent)
		entry->state = GBM_ENTRY_LOADING;
	gbm_monitor_leave(&pins->cache->monitor);
	return absent;
}

void
gbm_cache_end_load(GbmPins *pins, uint32_t blob, bool loaded, void *resident,
                   uint64_t resident_bytes)
{
	GbmCacheEntry *entry = pins->entries[blob];
	GbmCacheStatus *status = &pins->cache->status;

	gbm_monitor_enter(&pins->cache->monitor);
	entry->state = loaded ? GBM_ENTRY_RESIDENT : GBM_ENTRY_ABSENT;
	entry->claimed_ns = 0;
	if (loaded)
	{
		status->cached_bytes = status->cached_bytes - entry->nbytes + resident_bytes;
		status->pinned_bytes = status->pinned_bytes - entry->nbytes + resident_bytes;
		status->misses++;
		status->uploaded_bytes += entry->info.nbytes;
		entry->resident = resident;
		entry->nbytes = resident_bytes;
	}
	gbm_monitor_wake_all(&pins->cache->monitor);
	gbm_monitor_leave(&pins->cache->monitor);
}
