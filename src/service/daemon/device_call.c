/*
 * device_call.c
 *	  The service as an engine's host, and the faults that tests inject in place of a device call.
 */
#include <stdio.h>
#include <unistd.h>

#include "service/daemon/device_call.h"
#include "service/daemon/watchdog.h"

#define POLL_INTERVAL_NS (5 * GBM_NS_PER_MS)

static void *
allocate(GbmHost *host, size_t nbytes)
{
	(void) host;
	return malloc(nbytes > 0 ? nbytes : 1);
}

static void
release(GbmHost *host, void *memory)
{
	(void) host;
	free(memory);
}

static bool
proceed(GbmHost *host)
{
	GbmDeviceCall *call = (GbmDeviceCall *) host;
	uint64_t now_ns = gbm_watch_progress();

	if (now_ns - call->polled_ns < POLL_INTERVAL_NS)
		return true;
	call->polled_ns = now_ns;
	return !gbm_peer_has_left(call->peer);
}

static GbmStatus
inject(GbmDeviceCall *call, GbmEngine *engine, GbmStatus status)
{
	call->peer->ninjected_faults++;
	snprintf(engine->message, sizeof(engine->message), "injected fault");
	return status;
}

static GbmStatus
call_or_inject(GbmDeviceCall *call, GbmEngine *engine)
{
	GbmFault fault = call->peer->call.header.fault;

	if (fault == GBM_FAULT_STICKY)
		return inject(call, engine, GBM_FAILED);
	if (fault == GBM_FAULT_OUT_OF_MEMORY)
		return inject(call, engine, GBM_CARD_FULL);
	if (fault == GBM_FAULT_OUT_OF_HOST_MEMORY)
		return inject(call, engine, GBM_NO_MEMORY);
	if (fault == GBM_FAULT_HANG)
	{
		for (;;)
			pause();
	}

	bool runs_short = fault == GBM_FAULT_SHORT_OF_MEMORY &&
	                  call->peer->ninjected_faults < GBM_MEMORY_ATTEMPTS - 1;

	/* Failing a finished load would leak it.  Prewarming only loads, so it fails beforehand. */
	if (runs_short && call->peer->call.header.type == GBM_CALL_PREWARM)
		return inject(call, engine, GBM_CARD_FULL);

	GbmStatus status = call->run(call, engine);

	if (runs_short && status == GBM_OK && !call->keeps_memory)
		return inject(call, engine, GBM_CARD_FULL);
	return status;
}

static GbmOutcome
outcome_of(GbmDeviceCall *call, GbmStatus status, const char *message)
{
	GbmPeer *peer = call->peer;

	switch (status)
	{
		case GBM_OK:
			gbm_card_note(call->card, NULL);
			return GBM_OUTCOME_OK;
		case GBM_STOPPED:
			return GBM_OUTCOME_ABANDONED;
		case GBM_NO_MEMORY:
			return gbm_peer_fail(peer, GBM_OUTCOME_NO_MEMORY, GBM_OUT_OF_HOST_MEMORY);
		case GBM_CARD_FULL:
			gbm_peer_fail(peer, GBM_OUTCOME_CARD_FULL, "the GPU is out of memory: %s", message);
			gbm_card_note(call->card, peer->message);
			return GBM_OUTCOME_CARD_FULL;
		case GBM_CORRUPT:
			return gbm_peer_fail(peer, GBM_OUTCOME_CORRUPT, "%s", message);
		default:
			return gbm_peer_fail(peer, GBM_OUTCOME_LOST, "the GPU failed: %s", message);
	}
}

GbmOutcome
gbm_device_call_run(GbmDeviceCall *call, GbmLane *lane)
{
	char message[GBM_MESSAGE_BYTES];
	GbmSeat *seat;
	GbmStatus status = gbm_lane_take(lane, &seat, message);

	if (status != GBM_OK)
		return outcome_of(call, status, message);

	uint64_t start_ns = gbm_watch_progress();

	call->host.allocate = allocate;
	call->host.release = release;
	call->host.proceed = proceed;
	call->polled_ns = start_ns;
	status = call_or_inject(call, seat->engine);
	call->peer->done.engine_ns += gbm_clock_ns() - start_ns;
	gbm_watch_end();

	GbmOutcome outcome = outcome_of(call, status, seat->engine->message);

	gbm_lane_return(lane, seat);
	return outcome;
}
