/*
 * test_lane.c
 *	  The service's calls get their engines in the order in which they asked.
 */
#include <sched.h>

#include "service/daemon/lane.h"
#include "service/daemon/watchdog.h"
#include "suite.h"

#define NCALLS 6
#define LEAVER 2

static GbmLane lane;
static GbmPeer peers[NCALLS];
static _Atomic bool leaver_has_left;

/* Only the holder of the one seat writes these. */
static int order[NCALLS];
static int nserved;

/* These three stand in for the rest of the service. */
bool
gbm_peer_has_left(const GbmPeer *peer)
{
	return peer == &peers[LEAVER] && leaver_has_left;
}

uint64_t
gbm_watch_progress(void)
{
	return gbm_clock_ns();
}

void
gbm_watch_end(void)
{
}

static void *
call(void *peer)
{
	char message[GBM_MESSAGE_BYTES];
	GbmSeat *seat;

	if (gbm_lane_take(&lane, peer, &seat, message) == GBM_OK)
	{
		order[nserved++] = (int) ((GbmPeer *) peer - peers);
		gbm_lane_return(&lane, seat);
	}
	return NULL;
}

static int
count_waiters(void)
{
	int count = 0;

	gbm_monitor_enter(&lane.monitor);
	for (const GbmList *link = lane.waiters.next; link != &lane.waiters; link = link->next)
		count++;
	gbm_monitor_leave(&lane.monitor);
	return count;
}

void
test_lane(void)
{
	const int expected[] = {0, 1, 3, 4, 5};
	GbmDevice *device = suite.subjects[0].device;
	static GbmScratch scratch;
	pthread_t threads[NCALLS - 1];
	char message[GBM_MESSAGE_BYTES];
	GbmSeat *seat;

	gbm_lane_init(&lane, device, &scratch, 1, 1);
	expect(gbm_lane_take(&lane, &peers[NCALLS - 1], &seat, message) == GBM_OK, "a free seat");
	for (int i = 0; i < NCALLS - 1; i++)
	{
		pthread_create(&threads[i], NULL, call, &peers[i]);
		while (count_waiters() <= i)
			sched_yield();
	}
	leaver_has_left = true;
	pthread_join(threads[LEAVER], NULL);

	/* Asking again at once, the last call would find the seat free if it were not handed on. */
	gbm_lane_return(&lane, seat);
	call(&peers[NCALLS - 1]);
	for (int i = 0; i < NCALLS - 1; i++)
	{
		if (i != LEAVER)
			pthread_join(threads[i], NULL);
	}
	expect(nserved == NCALLS - 1 && !seat->taken, "%d calls were served", nserved);
	for (int i = 0; i < nserved && i < NCALLS - 1; i++)
		expect(order[i] == expected[i], "call %d had turn %d", order[i], i);
	device->close_engine(device, seat->engine);
	end_test("a lane serves its calls in turn");
}
