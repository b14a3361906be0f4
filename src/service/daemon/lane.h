/*
 * lane.h
 *	  A bounded set of a card's engines, which calls take in turn.
 *
 * An engine is opened when first needed.  The bound on engines is also the bound on scratch memory,
 * however many backends there are.
 */
#ifndef GBM_LANE_H
#define GBM_LANE_H

#include "engine/device.h"
#include "service/daemon/list.h"
#include "service/daemon/monitor.h"
#include "service/daemon/peer.h"
#include "service/daemon/scratch.h"

#define GBM_MAX_LANE_ENGINES 64

typedef struct GbmSeat
{
	GbmEngine *engine; /* NULL until opened */
	bool taken;
	uint64_t scratch_bytes;
	uint64_t used_ns;
} GbmSeat;

typedef struct GbmLane
{
	GbmMonitor monitor;
	GbmDevice *device;
	GbmScratch *scratch;
	int scratch_share; /* its engines keep scratch only within allowed_bytes / this */
	int nseats;
	GbmList waiters; /* in the order in which they came; empty unless all seats are taken */
	GbmSeat seats[GBM_MAX_LANE_ENGINES];
} GbmLane;

extern void gbm_lane_init(GbmLane *lane, GbmDevice *device, GbmScratch *scratch, int nengines,
                          int scratch_share);

/*
 * Waits its turn for an engine, which no one holds for longer than one device call, or for the peer
 * to leave.
 */
extern GbmStatus gbm_lane_take(GbmLane *lane, const GbmPeer *peer, GbmSeat **seat, char *message);
extern void gbm_lane_return(GbmLane *lane, GbmSeat *seat);

/* Frees the scratch of engines that have been idle for at least idle_ns. */
extern void gbm_lane_free_scratch(GbmLane *lane, uint64_t idle_ns);

#endif
