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

struct GbmCache
{
	GbmMonitor monitor;
	GbmDevice *device;
	GbmCacheEntries entries;
	uint64_t capacity_bytes;
	GbmCacheStatus status; /* its bytes include reservations */
	GbmList waiters;       /* for room, in order of arrival */
	bool starving;
};

#endif
