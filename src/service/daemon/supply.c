/*
 * supply.c
 *	  Asks for blobs a batch at a time, checks them and loads them.  Prewarming is just that.
 *
 * The backend fills one batch while the one before is loaded, if the staging pool has room
 * for both.
 */
#include "engine/check.h"
#include "service/daemon/device_call.h"
#include "service/daemon/session.h"
#include "service/daemon/supply.h"
#include "service/daemon/transfer.h"

/* Two such batches always find room in the staging pool's first slab.  One blob may be larger. */
#define BATCH_BYTES (UINT64_C(10) << 20)

typedef struct Supply
{
	GbmPeer *peer;
	GbmCard *card;
	GbmPins *pins;
	const uint32_t *origins;
} Supply;

typedef struct Batch
{
	uint32_t wanted[GBM_MAX_WANTED_BLOBS];
	uint32_t nwanted;
	bool is_asked;
	GbmTransfer transfer;
} Batch;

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

static uint64_t
bytes_of(const Supply *supply, const Batch *batch)
{
	uint64_t nbytes = 0;

	for (uint32_t i = 0; i < batch->nwanted; i++)
		nbytes += gbm_padded(supply->pins->blobs[batch->wanted[i]].nbytes);
	return nbytes;
}

/* If this succeeds, the transfer must be ended. */
static GbmOutcome
ask_for_batch(const Supply *supply, Batch *batch)
{
	uint32_t names[GBM_MAX_WANTED_BLOBS];

	/* With no patience: a query does not wait for leases. */
	batch->transfer = (GbmTransfer){.input_bytes = bytes_of(supply, batch)};
	for (uint32_t i = 0; i < batch->nwanted; i++)
		names[i] = supply->origins[batch->wanted[i]];

	GbmOutcome outcome = gbm_transfer_ask(supply->peer, &batch->transfer, names, batch->nwanted);

	batch->is_asked = outcome == GBM_OUTCOME_OK;
	if (!batch->is_asked)
		gbm_transfer_end(&batch->transfer);
	return outcome;
}

/* A backend that stalls loses its pins, or it could keep all others out of the cache. */
static GbmOutcome
await_batch(const Supply *supply, Batch *batch)
{
	GbmPeer *peer = supply->peer;

	peer->on_stall = drop_pins;
	peer->stall_argument = supply->pins;

	GbmOutcome outcome = gbm_transfer_await(peer, &batch->transfer);

	peer->on_stall = NULL;
	peer->stall_argument = NULL;
	return outcome;
}

static GbmOutcome
load_batch(const Supply *supply, const Batch *batch)
{
	const uint8_t *bytes = batch->transfer.input;
	GbmOutcome outcome = GBM_OUTCOME_OK;

	for (uint32_t i = 0; i < batch->nwanted && outcome == GBM_OUTCOME_OK; i++)
	{
		outcome = load_blob(supply->peer, supply->card, supply->pins, batch->wanted[i], bytes);
		bytes += gbm_padded(supply->pins->blobs[batch->wanted[i]].nbytes);
	}
	return outcome;
}

/* Loads a batch that has been asked for, and asks for the next if there is one. */
static GbmOutcome
take_batch(const Supply *supply, Batch *batch, Batch *next)
{
	GbmOutcome outcome = await_batch(supply, batch);

	next->nwanted = 0;
	next->is_asked = false;
	if (outcome == GBM_OUTCOME_OK && !supply->pins->held)
		outcome = gbm_cache_pin(supply->pins, supply->peer);
	if (outcome == GBM_OUTCOME_OK)
		next->nwanted = gbm_cache_claim_after(supply->pins, batch->wanted[batch->nwanted - 1],
		                                      BATCH_BYTES, next->wanted);
	if (next->nwanted > 0 && gbm_staging_has_room(bytes_of(supply, next)))
		outcome = ask_for_batch(supply, next);
	if (outcome == GBM_OUTCOME_OK)
		outcome = load_batch(supply, batch);
	gbm_transfer_end(&batch->transfer);
	if (outcome == GBM_OUTCOME_OK && next->nwanted > 0 && !next->is_asked)
		outcome = ask_for_batch(supply, next);
	return outcome;
}

/* From a batch that has been claimed, to the last of the pinned blobs. */
static GbmOutcome
supply_batches(const Supply *supply, Batch *batch, Batch *next)
{
	GbmOutcome outcome = ask_for_batch(supply, batch);

	if (outcome != GBM_OUTCOME_OK)
		return outcome;
	while ((outcome = take_batch(supply, batch, next)) == GBM_OUTCOME_OK && next->is_asked)
	{
		Batch *taken = batch;

		batch = next;
		next = taken;
	}
	if (!next->is_asked)
		return outcome;

	/* The backend is still writing into this lease, and reads no reply before it is done. */
	GbmOutcome drained = await_batch(supply, next);

	gbm_transfer_end(&next->transfer);
	return drained == GBM_OUTCOME_OK || outcome == GBM_OUTCOME_LOST ? outcome : drained;
}

GbmOutcome
gbm_supply(GbmPeer *peer, GbmCard *card, GbmPins *pins, const uint32_t *origins)
{
	Supply supply = {peer, card, pins, origins};
	Batch first;
	Batch second;

	if (gbm_cache_pin_resident(pins))
		return GBM_OUTCOME_OK;

	GbmOutcome outcome = gbm_cache_pin(pins, peer);

	while (outcome == GBM_OUTCOME_OK &&
	       (first.nwanted = gbm_cache_claim(pins, BATCH_BYTES, first.wanted)) > 0)
		outcome = supply_batches(&supply, &first, &second);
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
