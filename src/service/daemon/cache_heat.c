/*
 * cache_heat.c
 *	  Counts the uses of present and absent blobs, and lets those counts fade.
 *
 * An absent blob's heat is in a table by its hash, where blobs that collide seem hotter.
 */
#include <math.h>
#include <string.h>

#include "service/daemon/cache.h"
#include "service/daemon/cache_state.h"

/* All heat is halved whenever requests have read this many times the cache's capacity. */
#define HALF_LIFE_CAPACITIES 128

/* A present blob counts for this much more, so that equal rivals do not displace each other. */
#define INCUMBENCY 1.5f

#define LEVELS_PER_OCTAVE 8
#define LEVEL_OF_ONE_USE 32.0f

static float *
absent_heat(GbmCache *cache, const GbmBlobInfo *info)
{
	return &cache->absent_heat[gbm_blob_id_hash(info->id) % GBM_ABSENT_HEAT_SLOTS];
}

float
gbm_cache_first_heat(GbmCache *cache, const GbmBlobInfo *info)
{
	return *absent_heat(cache, info);
}

void
gbm_cache_cool(GbmCache *cache)
{
	if (cache->read_bytes / HALF_LIFE_CAPACITIES <= cache->capacity_bytes)
		return;
	cache->read_bytes = 0;
	for (uint32_t i = 0; i < GBM_ABSENT_HEAT_SLOTS; i++)
		cache->absent_heat[i] /= 2;
	for (uint64_t i = 0; i < cache->entries.nbuckets; i++)
	{
		for (GbmCacheEntry *entry = cache->entries.buckets[i]; entry != NULL; entry = entry->next)
			entry->heat /= 2;
	}
}

/* The lowest level is for stale blobs. */
static uint32_t
level_of(float heat)
{
	float level = LEVEL_OF_ONE_USE + LEVELS_PER_OCTAVE * log2f(heat);

	return (uint32_t) fminf(fmaxf(level, 1), GBM_HEAT_LEVELS - 2);
}

static uint32_t
level_of_entry(const GbmCacheEntry *entry, uint64_t now_ns)
{
	if (entry->npins == 0 && gbm_entry_is_stale(entry, now_ns))
		return 0;
	return level_of(entry->heat * INCUMBENCY);
}

static void
count_entries(const GbmCacheEntries *entries, uint64_t now_ns, uint64_t *level_bytes)
{
	memset(level_bytes, 0, GBM_HEAT_LEVELS * sizeof(uint64_t));
	for (uint64_t i = 0; i < entries->nbuckets; i++)
	{
		for (const GbmCacheEntry *entry = entries->buckets[i]; entry != NULL; entry = entry->next)
			level_bytes[level_of_entry(entry, now_ns)] += entry->nbytes;
	}
}

/*
 * Bitmaps of dead and hidden rows are small and often new, and no task can do without its own, so
 * they may displace anything.  Once in, they are no hotter for that, since they are soon replaced.
 */
static uint32_t
level_of_absent(GbmCache *cache, const GbmBlobInfo *info)
{
	bool is_of_rows = info->kind == GBM_BLOB_BITMAPS && info->encoding == 0;

	return level_of(is_of_rows ? INFINITY : *absent_heat(cache, info));
}

static GbmBlobHeat
survey_blob(GbmCache *cache, const GbmBlobInfo *info, float use, uint64_t now_ns)
{
	GbmCacheEntry *entry = gbm_entries_find(&cache->entries, info->id);

	*(entry != NULL ? &entry->heat : absent_heat(cache, info)) += use;
	if (entry != NULL)
		return (GbmBlobHeat){entry->nbytes, level_of_entry(entry, now_ns), true};
	return (GbmBlobHeat){cache->device->resident_bound(cache->device, info),
	                     level_of_absent(cache, info), false};
}

bool
gbm_cache_survey(GbmCache *cache, const GbmRequest *request, const uint32_t *wanted,
                 uint32_t nwanted, GbmHeatSurvey *survey)
{
	uint64_t now_ns = gbm_clock_ns();
	uint64_t absent_bytes = 0;

	gbm_monitor_enter(&cache->monitor);
	gbm_cache_cool(cache);
	for (uint32_t i = 0; i < nwanted; i++)
	{
		GbmBlobHeat *blob = &survey->blobs[wanted[i]];

		*blob = survey_blob(cache, &request->blobs[wanted[i]], gbm_heat_of_use(request), now_ns);
		absent_bytes += blob->is_present ? 0 : blob->nbytes;
	}
	cache->read_bytes += absent_bytes;
	survey->capacity_bytes = cache->capacity_bytes;

	bool is_short =
		absent_bytes > 0 && cache->status.cached_bytes + absent_bytes > cache->capacity_bytes;

	if (is_short)
		count_entries(&cache->entries, now_ns, survey->level_bytes);
	gbm_monitor_leave(&cache->monitor);
	return is_short;
}
