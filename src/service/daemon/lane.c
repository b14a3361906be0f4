/*
 * lane.c
 *	  Lends engines, and accounts for the scratch memory that they keep.
 */
#include "service/daemon/lane.h"
#include "service/daemon/watchdog.h"

#define WAIT_MS 1000

void
gbm_lane_init(GbmLane *lane, GbmDevice *device, GbmScratch *scratch, int nengines,
              int scratch_share)
{
	*lane = (GbmLane){
		.device = device, .scratch = scratch, .scratch_share = scratch_share, .nseats = nengines};
	gbm_monitor_init(&lane->monitor);
}

/* The first free one, so that a light load keeps to few engines and finds them warm. */
static GbmSeat *
free_seat(GbmLane *lane)
{
	for (int i = 0; i < lane->nseats; i++)
	{
		if (!lane->seats[i].taken)
			return &lane->seats[i];
	}
	return NULL;
}

static void
vacate(GbmLane *lane, GbmSeat *seat)
{
	gbm_monitor_enter(&lane->monitor);
	seat->taken = false;
	gbm_monitor_wake_one(&lane->monitor);
	gbm_monitor_leave(&lane->monitor);
}

GbmStatus
gbm_lane_take(GbmLane *lane, GbmSeat **seat, char *message)
{
	gbm_monitor_enter(&lane->monitor);
	while ((*seat = free_seat(lane)) == NULL)
		gbm_monitor_wait(&lane->monitor, WAIT_MS);
	(*seat)->taken = true;
	gbm_monitor_leave(&lane->monitor);
	if ((*seat)->engine != NULL)
		return GBM_OK;

	gbm_watch_progress();

	GbmStatus status = lane->device->open_engine(lane->device, &(*seat)->engine, message);

	gbm_watch_end();
	if (status != GBM_OK)
	{
		(*seat)->engine = NULL;
		vacate(lane, *seat);
	}
	return status;
}

static void
trim(GbmLane *lane, GbmSeat *seat, uint64_t keep_bytes)
{
	seat->used_ns = gbm_watch_progress();

	uint64_t held_bytes = lane->device->trim_engine(lane->device, seat->engine, keep_bytes);

	gbm_watch_end();
	if (held_bytes != seat->scratch_bytes)
		lane->scratch->held_bytes += held_bytes - seat->scratch_bytes;
	seat->scratch_bytes = held_bytes;
}

void
gbm_lane_return(GbmLane *lane, GbmSeat *seat)
{
	uint64_t allowed_bytes = lane->scratch->allowed_bytes / lane->scratch_share;
	uint64_t others_bytes = lane->scratch->held_bytes - seat->scratch_bytes;

	trim(lane, seat, allowed_bytes > others_bytes ? allowed_bytes - others_bytes : 0);
	vacate(lane, seat);
}

void
gbm_lane_free_scratch(GbmLane *lane, uint64_t idle_ns)
{
	for (int i = 0; i < lane->nseats; i++)
	{
		GbmSeat *seat = &lane->seats[i];

		gbm_monitor_enter(&lane->monitor);

		bool idle =
			!seat->taken && seat->scratch_bytes > 0 && gbm_clock_ns() - seat->used_ns >= idle_ns;

		if (idle)
			seat->taken = true;
		gbm_monitor_leave(&lane->monitor);
		if (idle)
		{
			trim(lane, seat, 0);
			vacate(lane, seat);
		}
	}
}
