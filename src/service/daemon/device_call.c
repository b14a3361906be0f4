/*
 * device_call.c
 *	  The service as an engine's host, and the faults that tests inject in place of a device call.
 */
#include <stdio.h>
#include <unistd.h>

#include "service/daemon/device_call.h"
#include "service/daemon/pool.h"
#include "service/daemon/watchdog.h"

#define POLL_INTERVAL_NS (5 * GBM_NS_PER_MS)

/* What a thread of the CPU engine seldom exceeds. */
#define THREAD_SCRATCH_BYTES (UINT64_C(4) << 20)

static void *
allocate(GbmHost *host, size_t nbytes)
{
	GbmCard *card = ((GbmDeviceCall *) host)->card;

	return card->is_host ? gbm_scratch_allocate(&card->scratch, nbytes)
	                     : malloc(nbytes > 0 ? nbytes : 1);
}

static void
release(GbmHost *host, void *memory)
{
	GbmCard *card = ((GbmDeviceCall *) host)->card;

	if (card->is_host)
		gbm_scratch_release(&card->scratch, memory);
	else
		free(memory);
}

static bool
proceed(GbmHost *host)
{
	GbmDeviceCall *call = (GbmDeviceCall *) host;
	uint64_t now_ns = gbm_watch_progress();

	if (now_ns >= call->polled_ns + POLL_INTERVAL_NS)
	{
		call->polled_ns = now_ns;
		if (gbm_peer_has_left(call->peer))
			call->abandoned = true;
	}
	return !call->abandoned;
}

static void
run_jobs(GbmHost *host, uint32_t njobs, uint32_t max_threads, GbmJob job, void *argument)
{
	GbmDeviceCall *call = (GbmDeviceCall *) host;
	uint32_t nthreads = gbm_pool_run(njobs, max_threads, job, argument);

	gbm_watch_progress();
	if (nthreads > call->nthreads)
		call->nthreads = nthreads;
}

/* No more than the backend asks for, or than there is scratch memory for. */
static uint32_t
threads_to_lend(const GbmDeviceCall *call)
{
	uint64_t nthreads = call->card->scratch.allowed_bytes / THREAD_SCRATCH_BYTES;

	if (nthreads > call->peer->call.header.nthreads)
		nthreads = call->peer->call.header.nthreads;
	return nthreads < gbm_pool_size() ? (uint32_t) nthreads : gbm_pool_size();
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

/* Several cards may be working for the peer. */
static GbmOutcome
conclude(GbmDeviceCall *call, GbmStatus status, const char *message, uint64_t engine_ns)
{
	GbmPeer *peer = call->peer;

	pthread_mutex_lock(&peer->mutex);
	peer->done.engine_ns += engine_ns;
	if (!call->card->is_host)
		peer->done.flags &= ~GBM_REPLY_NO_CARD;
	else if (call->nthreads > peer->done.nthreads)
		peer->done.nthreads = (uint16_t) call->nthreads;

	GbmOutcome outcome = outcome_of(call, status, message);

	pthread_mutex_unlock(&peer->mutex);
	return outcome;
}

GbmOutcome
gbm_device_call_run(GbmDeviceCall *call, GbmLane *lane)
{
	char message[GBM_MESSAGE_BYTES];
	GbmSeat *seat;
	GbmStatus status = gbm_lane_take(lane, call->peer, &seat, message);

	if (status != GBM_OK)
		return conclude(call, status, message, 0);

	uint64_t start_ns = gbm_watch_progress();

	call->host.allocate = allocate;
	call->host.release = release;
	call->host.proceed = proceed;
	call->host.nthreads = call->card->is_host ? threads_to_lend(call) : 0;
	call->host.run_jobs = call->host.nthreads > 1 ? run_jobs : NULL;
	call->host.tally_bytes = gbm_card_tally_bytes(call->card);
	call->nthreads = 1;
	call->polled_ns = start_ns;
	status = call_or_inject(call, seat->engine);
	gbm_watch_end();

	GbmOutcome outcome = conclude(call, status, seat->engine->message, gbm_clock_ns() - start_ns);

	gbm_lane_return(lane, seat);
	return outcome;
}
