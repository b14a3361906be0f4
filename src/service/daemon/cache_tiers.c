/*
 * cache_tiers.c
 *	  Finds which tiers a cache has room for.
 */
#include "service/daemon/cache.h"
#include "service/daemon/cache_state.h"

/* A blob keeps its readers' lowest tier, or two queries could evict each other's for ever. */
static void
lower_tier(GbmCacheEntry *entry, GbmTier tier)
{
	if (tier < entry->tier)
		entry->tier = tier;
}

/* Adds up what is in use at each tier. */
static void
count_entries(const GbmCacheEntries *entries, uint64_t *tier_bytes)
{
	uint64_t now_ns = gbm_clock_ns();

	for (uint64_t i = 0; i < entries->nbuckets; i++)
	{
		for (const GbmCacheEntry *entry = entries->buckets[i]; entry != NULL; entry = entry->next)
		{
			if (entry->npins > 0 || !gbm_entry_is_stale(entry, now_ns))
				tier_bytes[entry->tier] += entry->nbytes;
		}
	}
}

/* Settles present blobs' tiers, and counts the absent and stale.  Returns the absent bytes. */
static uint64_t
count_absent(GbmCache *cache, const GbmBlobInfo *blobs, GbmTier *tiers, uint32_t nblobs,
             uint64_t *tier_bytes)
{
	uint64_t now_ns = gbm_clock_ns();
	uint64_t absent_bytes = 0;

	for (uint32_t i = 0; i < nblobs; i++)
	{
		if (tiers[i] >= GBM_TIERS)
			continue;

		GbmCacheEntry *entry = gbm_entries_find(&cache->entries, blobs[i].id);
		uint64_t nbytes = 0;

		if (entry == NULL)
			absent_bytes += nbytes = cache->device->resident_bound(cache->device, &blobs[i]);
		else
		{
			lower_tier(entry, tiers[i]);
			tiers[i] = entry->tier;
			if (entry->npins == 0 && gbm_entry_is_stale(entry, now_ns))
				nbytes = entry->nbytes;
		}
		tier_bytes[tiers[i]] += nbytes;
	}
	return absent_bytes;
}

uint32_t
gbm_cache_fitting_tiers(GbmCache *cache, const GbmBlobInfo *blobs, GbmTier *tiers, uint32_t nblobs)
{
	uint64_t tier_bytes[GBM_TIERS] = {0};
	uint32_t nfitting = GBM_TIERS;

	gbm_monitor_enter(&cache->monitor);

	uint64_t absent_bytes = count_absent(cache, blobs, tiers, nblobs, tier_bytes);

	if (absent_bytes > 0 && cache->status.cached_bytes + absent_bytes > cache->capacity_bytes)
	{
		uint64_t nbytes = 0;

		count_entries(&cache->entries, tier_bytes);
		for (nfitting = 0; nfitting < GBM_TIERS; nfitting++)
		{
			if ((nbytes += tier_bytes[nfitting]) > cache->capacity_bytes)
				break;
		}
	}
	gbm_monitor_leave(&cache->monitor);
	return nfitting;
}

void
gbm_cache_set_tiers(GbmPins *pins, const GbmTier *tiers, const uint32_t *origins)
{
	gbm_monitor_enter(&pins->cache->monitor);
	for (uint32_t i = 0; i < pins->nblobs; i++)
		lower_tier(pins->entries[i], tiers[origins[i]]);
	gbm_monitor_leave(&pins->cache->monitor);
}
