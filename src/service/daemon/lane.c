/*
 * lane.c
 *	  Lends engines, and accounts for the scratch memory that they keep.
 */
#include "service/daemon/lane.h"
#include "service/daemon/watchdog.h"

#define WAIT_MS 20

typedef struct Waiter
{
	GbmList link;
	pthread_cond_t seated;
	GbmSeat *seat;
} Waiter;

void
gbm_lane_init(GbmLane *lane, GbmDevice *device, GbmScratch *scratch, int nengines,
              int scratch_share)
{
	*lane = (GbmLane){
		.device = device, .scratch = scratch, .scratch_share = scratch_share, .nseats = nengines};
	gbm_monitor_init(&lane->monitor);
	gbm_list_init(&lane->waiters);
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

/* The seat goes straight to whoever has waited longest, so that no newcomer gets in first. */
static void
vacate(GbmLane *lane, GbmSeat *seat)
{
	gbm_monitor_enter(&lane->monitor);
	seat->taken = !gbm_list_is_empty(&lane->waiters);
	if (seat->taken)
	{
		Waiter *waiter = GBM_LIST_MEMBER(Waiter, link, lane->waiters.next);

		gbm_list_remove(&waiter->link);
		waiter->seat = seat;
		pthread_cond_signal(&waiter->seated);
	}
	gbm_monitor_leave(&lane->monitor);
}

/* Within the monitor.  NULL if the peer has left. */
static GbmSeat *
await_seat(GbmLane *lane, const GbmPeer *peer)
{
	Waiter waiter = {.seat = NULL};

	gbm_watch_end(); /* a job of the pool is watched from its start */
	gbm_condition_init(&waiter.seated);
	gbm_list_insert_before(&lane->waiters, &waiter.link);
	do
		gbm_monitor_wait_for(&lane->monitor, &waiter.seated, WAIT_MS);
	while (waiter.seat == NULL && !gbm_peer_has_left(peer));
	if (waiter.seat == NULL)
		gbm_list_remove(&waiter.link);
	pthread_cond_destroy(&waiter.seated);
	return waiter.seat;
}

GbmStatus
gbm_lane_take(GbmLane *lane, const GbmPeer *peer, GbmSeat **seat, char *message)
{
	gbm_monitor_enter(&lane->monitor);
	if ((*seat = free_seat(lane)) != NULL)
		(*seat)->taken = true;
	else
		*seat = await_seat(lane, peer);
	gbm_monitor_leave(&lane->monitor);
	if (*seat == NULL)
		return GBM_STOPPED;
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
