/*
 * cache_state.h
 *	  What the cache's files share.
 *
 * The monitor covers all of it.  No blob is loaded or unloaded inside the monitor.
 */
#ifndef GBM_CACHE_STATE_H
#define GBM_CACHE_STATE_H

#include "engine/device.h"
#include "service/daemon/cache_entry.h"
#include "service/daemon/monitor.h"
#include "service/protocol/protocol.h"

/* A waiter also wakes this often, to see if its backend has left or another's claim has lapsed. */
#define GBM_CACHE_WAIT_MS 20

#define GBM_ABSENT_HEAT_SLOTS 65536u

struct GbmCache
{
	GbmMonitor monitor;
	GbmDevice *device;
	GbmCacheEntries entries;
	uint64_t capacity_bytes;
	GbmCacheStatus status; /* its bytes include reservations */
	GbmList waiters;       /* for room, in order of arrival */
	bool starving;

	uint64_t read_bytes; /* by requests, since heat was last halved */
	float absent_heat[GBM_ABSENT_HEAT_SLOTS];
};

/* The heat with which a blob would enter the cache. */
extern float gbm_cache_first_heat(GbmCache *cache, const GbmBlobInfo *info);

/* Halves all heat, if that is due. */
extern void gbm_cache_cool(GbmCache *cache);

#endif
