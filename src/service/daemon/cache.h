/*
 * cache.h
 *	  The blobs that are resident on one card, by id.
 *
 * A request pins all its blobs at once or none, so requests cannot deadlock.  Pinning an absent
 * blob reserves its room; any request that pins it may then load it.
 */
#ifndef GBM_CACHE_H
#define GBM_CACHE_H

#include "engine/device.h"
#include "service/daemon/peer.h"
#include "service/daemon/heat.h"

typedef struct GbmCache GbmCache;
typedef struct GbmCacheEntry GbmCacheEntry;

typedef struct GbmPins
{
	GbmCache *cache;
	const GbmBlobInfo *blobs;
	uint32_t nblobs;
	bool streamed; /* part of a request too large to stay, so what it loads is evicted first */
	bool by_heat;  /* what it loads displaces the coldest blobs, however lately they were used */
	float heat;    /* that pinning gives to each blob */
	bool held;
	GbmCacheEntry **entries; /* [nblobs] */
	void **resident;         /* [nblobs], filled once all are resident */
} GbmPins;

/* NULL if out of memory. */
extern GbmCache *gbm_cache_create(GbmDevice *device);

/* The next pin or gbm_cache_shrink() makes a lower capacity true. */
extern void gbm_cache_set_capacity(GbmCache *cache, uint64_t capacity_bytes);
extern uint64_t gbm_cache_capacity(GbmCache *cache);

/* Evicts unpinned blobs until the cache is within its capacity and within keep_bytes. */
extern void gbm_cache_shrink(GbmCache *cache, uint64_t keep_bytes);

/* Frees the blob if it is resident and no request has it pinned. */
extern void gbm_cache_discard(GbmCache *cache, GbmBlobId id);

extern void gbm_cache_status(GbmCache *cache, GbmCacheStatus *status);

/* Sets absent[i] for each blob that is not resident just now. */
extern void gbm_cache_find_absent(GbmCache *cache, const GbmBlobInfo *blobs, uint32_t nblobs,
                                  bool *absent);

/*
 * Counts a use of some of the request's blobs.  Returns whether the absent ones among them could be
 * loaded only by evicting others, and if so the survey is complete.
 */
extern bool gbm_cache_survey(GbmCache *cache, const GbmRequest *request, const uint32_t *wanted,
                             uint32_t nwanted, GbmHeatSurvey *survey);

/* Pins the blobs if all are resident.  Neither waits nor allocates. */
extern bool gbm_cache_pin_resident(GbmPins *pins);

/* Pins the blobs, waiting in turn for other requests to unpin theirs if there is no room. */
extern GbmOutcome gbm_cache_pin(GbmPins *pins, GbmPeer *peer);

/* Does nothing unless the pins are held. */
extern void gbm_cache_unpin(GbmPins *pins);

/*
 * Picks absent blobs for the caller to fetch, at most GBM_MAX_WANTED_BLOBS and about max_bytes.
 * Blobs that another request is fetching are left to it for a while.  Returns 0 once all are
 * resident.
 */
extern uint32_t gbm_cache_claim(GbmPins *pins, uint64_t max_bytes, uint32_t *wanted);

/* The same among the blobs after one.  It does not wait, so 0 says only that it picked none. */
extern uint32_t gbm_cache_claim_after(GbmPins *pins, uint32_t blob, uint64_t max_bytes,
                                      uint32_t *wanted);

/* False if another request got there first.  Else gbm_cache_end_load() must follow. */
extern bool gbm_cache_begin_load(GbmPins *pins, uint32_t blob);
extern void gbm_cache_end_load(GbmPins *pins, uint32_t blob, bool loaded, void *resident,
                               uint64_t resident_bytes);

#endif
