/*
 * supply.c
 *	  Asks for blobs a batch at a time, checks them and loads them.  Prewarming is just that.
 */
#include "engine/check.h"
#include "service/daemon/device_call.h"
#include "service/daemon/session.h"
#include "service/daemon/supply.h"
#include "service/daemon/transfer.h"

#define BATCH_BYTES (UINT64_C(16) << 20)

typedef struct Load
{
	GbmDeviceCall call;
	const GbmBlobInfo *info;
	const void *bytes;
	void *resident;
	uint64_t resident_bytes;
} Load;

bool
gbm_pins_init(GbmPins *pins, GbmPeer *peer, GbmCard *card, const GbmBlobInfo *blobs,
              uint32_t nblobs)
{
	void **arrays = gbm_buffer_reserve(&peer->pin_arrays, 2 * sizeof(void *) * nblobs);

	if (arrays == NULL)
		return false;
	*pins = (GbmPins){.cache = card->cache,
	                  .blobs = blobs,
	                  .nblobs = nblobs,
	                  .heat = gbm_heat_of_use(&peer->call.request),
	                  .entries = (GbmCacheEntry **) (arrays + nblobs),
	                  .resident = arrays};
	return true;
}

static GbmStatus
call_load(GbmDeviceCall *call, GbmEngine *engine)
{
	Load *load = (Load *) call;
	GbmDevice *device = call->card->device;

	return device->load(device, engine, load->info, load->bytes, &load->resident,
	                    &load->resident_bytes);
}

static GbmOutcome
load_blob(GbmPeer *peer, GbmCard *card, GbmPins *pins, uint32_t blob, const void *bytes)
{
	Load load = {.call = {.run = call_load, .peer = peer, .card = card, .keeps_memory = true},
	             .info = &pins->blobs[blob],
	             .bytes = bytes};

	peer->done.uploaded_bytes += load.info->nbytes;
	if (!gbm_cache_begin_load(pins, blob))
		return GBM_OUTCOME_OK;

	const char *fault = gbm_blob_check(load.info, bytes);
	GbmOutcome outcome = fault != NULL ? gbm_peer_fail(peer, GBM_OUTCOME_CORRUPT, "%s", fault)
	                                   : gbm_device_call_run(&load.call, &card->queries);

	gbm_cache_end_load(pins, blob, outcome == GBM_OUTCOME_OK, load.resident, load.resident_bytes);
	return outcome;
}

static void
drop_pins(void *pins)
{
	gbm_cache_unpin(pins);
}

static GbmOutcome
supply_batch(GbmPeer *peer, GbmCard *card, GbmPins *pins, const uint32_t *origins,
             const uint32_t *wanted, uint32_t nwanted)
{
	uint32_t names[GBM_MAX_WANTED_BLOBS];
	GbmTransfer transfer = {0}; /* with no patience: a query does not wait for builds' leases */

	for (uint32_t i = 0; i < nwanted; i++)
	{
		names[i] = origins[wanted[i]];
		transfer.input_bytes += gbm_padded(pins->blobs[wanted[i]].nbytes);
	}

	/* A backend that stalls loses its pins, or it could keep all others out of the cache. */
	peer->on_stall = drop_pins;
	peer->stall_argument = pins;

	GbmOutcome outcome = gbm_transfer_receive(peer, &transfer, names, nwanted);
	const uint8_t *bytes = transfer.input;

	peer->on_stall = NULL;
	peer->stall_argument = NULL;
	if (outcome == GBM_OUTCOME_OK && !pins->held)
		outcome = gbm_cache_pin(pins, peer);
	for (uint32_t i = 0; i < nwanted && outcome == GBM_OUTCOME_OK; i++)
	{
		outcome = load_blob(peer, card, pins, wanted[i], bytes);
		bytes += gbm_padded(pins->blobs[wanted[i]].nbytes);
	}
	gbm_transfer_end(&transfer);
	return outcome;
}

GbmOutcome
gbm_supply(GbmPeer *peer, GbmCard *card, GbmPins *pins, const uint32_t *origins)
{
	uint32_t wanted[GBM_MAX_WANTED_BLOBS];
	uint32_t nwanted;

	if (gbm_cache_pin_resident(pins))
		return GBM_OUTCOME_OK;

	GbmOutcome outcome = gbm_cache_pin(pins, peer);

	while (outcome == GBM_OUTCOME_OK && (nwanted = gbm_cache_claim(pins, BATCH_BYTES, wanted)) > 0)
		outcome = supply_batch(peer, card, pins, origins, wanted, nwanted);
	if (outcome == GBM_OUTCOME_TOO_LARGE)
		gbm_card_note(card, peer->message);
	return outcome;
}

static GbmOutcome
prewarm_blob(GbmPeer *peer, uint32_t number)
{
	const GbmBlobInfo *blob = &peer->call.request.blobs[number];
	GbmCard *card = gbm_card(gbm_card_number_for(blob->id));

	for (int attempt = 1;; attempt++)
	{
		GbmPins pins;

		if (!gbm_pins_init(&pins, peer, card, blob, 1))
			return gbm_peer_fail(peer, GBM_OUTCOME_NO_MEMORY, GBM_OUT_OF_HOST_MEMORY);

		GbmOutcome outcome = gbm_supply(peer, card, &pins, &number);

		gbm_cache_unpin(&pins);
		if (!gbm_ran_out_of_memory(outcome) || attempt == GBM_MEMORY_ATTEMPTS)
			return outcome;
		gbm_card_relieve(card, attempt > 1);
	}
}

/* One blob at a time, so that what does not fit merely displaces what came before it. */
GbmOutcome
gbm_serve_prewarm(GbmPeer *peer)
{
	for (uint32_t i = 0; i < peer->call.request.header.nblobs; i++)
	{
		GbmOutcome outcome = prewarm_blob(peer, i);

		if (outcome != GBM_OUTCOME_OK)
			return outcome;
	}
	return gbm_peer_send(peer, &peer->done, NULL, 0, -1);
}

static GbmCache *
cache_for(const GbmBlobInfo *blob)
{
	return gbm_card(gbm_card_number_for(blob->id))->cache;
}

GbmOutcome
gbm_serve_survey(GbmPeer *peer)
{
	const GbmRequest *request = &peer->call.request;
	bool *absent = gbm_buffer_reserve(&peer->result_arrays, request->header.nblobs);
	struct iovec answer = {absent, request->header.nblobs};

	if (absent == NULL)
		return gbm_peer_fail(peer, GBM_OUTCOME_NO_MEMORY, GBM_OUT_OF_HOST_MEMORY);
	for (uint32_t i = 0; i < request->header.nblobs; i++)
		gbm_cache_find_absent(cache_for(&request->blobs[i]), &request->blobs[i], 1, &absent[i]);
	return gbm_peer_send(peer, &peer->done, &answer, 1, -1);
}

GbmOutcome
gbm_serve_discard(GbmPeer *peer)
{
	const GbmRequest *request = &peer->call.request;

	for (uint32_t i = 0; i < request->header.nblobs; i++)
	{
		gbm_cache_discard(cache_for(&request->blobs[i]), request->blobs[i].id);
		gbm_cache_discard(gbm_card(gbm_host_number())->cache, request->blobs[i].id);
	}
	return gbm_peer_send(peer, &peer->done, NULL, 0, -1);
}
