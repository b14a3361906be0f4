/*
 * build.c
 *	  Serves the two calls of an index build: ranking values and encoding codes.
 */
#include <string.h>

#include "engine/check.h"
#include "service/daemon/device_call.h"
#include "service/daemon/session.h"
#include "service/daemon/transfer.h"

/* About what a lease saves, against the socket and an unpinned transfer. */
#define LEASE_PATIENCE_MS(nbytes) (20 + (uint32_t) ((nbytes) >> 19))

typedef struct Build
{
	GbmDeviceCall call;
	GbmTransfer transfer;
	GbmValues values;
	GbmRanking ranking;
	GbmCodes codes;
	uint64_t written_bytes;
} Build;

static GbmOutcome
run_checked(Build *build, const char *fault)
{
	GbmCard *card = build->call.card = gbm_card_for_build();

	if (fault != NULL)
		return gbm_peer_fail(build->call.peer, GBM_OUTCOME_REJECTED, "%s", fault);

	card->nbuilds++;
	for (int attempt = 1;; attempt++)
	{
		GbmOutcome outcome = gbm_device_call_run(&build->call, &card->builds);

		if (!gbm_ran_out_of_memory(outcome) || attempt == GBM_MEMORY_ATTEMPTS)
			return outcome;
		gbm_card_relieve(card, attempt > 1);
	}
}

static GbmStatus
call_rank(GbmDeviceCall *call, GbmEngine *engine)
{
	Build *build = (Build *) call;

	return engine->rank(engine, &call->host, &build->values, &build->ranking);
}

GbmOutcome
gbm_serve_rank(GbmPeer *peer)
{
	const GbmRankCall *call = &peer->call.rank;
	uint64_t count = call->count;
	uint64_t starts_bytes = gbm_padded((count + 1) * sizeof(uint32_t));
	Build build = {.call = {.run = call_rank, .peer = peer}, .values.count = call->count};
	GbmTransfer *transfer = &build.transfer;

	transfer->input_bytes =
		call->strings ? starts_bytes + gbm_padded(call->string_bytes) : count * sizeof(uint64_t);
	transfer->output_bytes = 2 * count * sizeof(uint32_t);
	transfer->patience_ms = LEASE_PATIENCE_MS(transfer->input_bytes);

	GbmOutcome outcome = gbm_transfer_receive(peer, transfer);

	if (outcome == GBM_OUTCOME_OK)
	{
		if (call->strings)
		{
			build.values.starts = (const uint32_t *) transfer->input;
			build.values.bytes = transfer->input + starts_bytes;
		}
		else
			build.values.keys = (const uint64_t *) transfer->input;
		build.ranking.ranks = (uint32_t *) transfer->output;
		build.ranking.firsts = build.ranking.ranks + count;
		outcome = run_checked(&build, gbm_values_check(&build.values, call->string_bytes));
	}
	if (outcome == GBM_OUTCOME_OK)
	{
		peer->done.count = build.ranking.ndistinct;
		outcome =
			gbm_transfer_answer(peer, transfer, (count + peer->done.count) * sizeof(uint32_t));
	}
	gbm_transfer_end(transfer);
	return outcome;
}

/* A bitmap has at most a word for each group, and a set bit adds at most a fill and a literal. */
static uint64_t
bitmap_set_bound_bytes(const GbmEncodeCall *call)
{
	uint64_t nbitmaps = gbm_column_bitmap_count(call->encoding, call->ncodes);
	uint64_t nwords = nbitmaps * GBM_GROUP_COUNT(call->nrows);

	if (call->encoding != GBM_ENCODING_SLICED && nwords > 2 * (uint64_t) call->nentries)
		nwords = 2 * (uint64_t) call->nentries;
	return (nwords + nbitmaps + 1) * sizeof(uint32_t);
}

static void *
place_output(GbmHost *host, size_t nbytes)
{
	Build *build = (Build *) host;
	uint8_t *place = build->transfer.output + build->written_bytes;

	if (nbytes > build->transfer.output_bytes - build->written_bytes)
		return NULL;
	build->written_bytes += nbytes;
	return place;
}

static bool
write_output(GbmHost *host, const void *bytes, size_t nbytes)
{
	void *place = place_output(host, nbytes);

	if (place != NULL)
		memcpy(place, bytes, nbytes);
	return place != NULL;
}

static GbmStatus
call_encode(GbmDeviceCall *call, GbmEngine *engine)
{
	Build *build = (Build *) call;

	build->written_bytes = 0;
	return engine->encode(engine, &call->host, &build->codes);
}

GbmOutcome
gbm_serve_encode(GbmPeer *peer)
{
	const GbmEncodeCall *call = &peer->call.encode;
	bool has_positions = call->encoding == GBM_ENCODING_ELEMENTS;
	Build build = {.call = {.host = {.write = write_output, .place = place_output},
	                        .run = call_encode,
	                        .peer = peer},
	               .codes = {call->encoding, call->nrows, call->nentries, call->ncodes}};
	uint64_t codes_bytes = gbm_padded((uint64_t) call->nentries * gbm_code_width(&build.codes));
	GbmTransfer *transfer = &build.transfer;

	transfer->input_bytes =
		codes_bytes + (has_positions ? gbm_padded(call->nentries * sizeof(uint32_t)) : 0);
	transfer->output_bytes = bitmap_set_bound_bytes(call);
	transfer->patience_ms = LEASE_PATIENCE_MS(transfer->input_bytes);

	GbmOutcome outcome = gbm_transfer_receive(peer, transfer);

	if (outcome == GBM_OUTCOME_OK)
	{
		build.codes.narrow = transfer->input;
		if (has_positions)
			build.codes.positions = (const uint32_t *) (transfer->input + codes_bytes);
		outcome = run_checked(&build, gbm_codes_check(&build.codes));
	}
	if (outcome == GBM_OUTCOME_OK)
		outcome = gbm_transfer_answer(peer, transfer, build.written_bytes);
	gbm_transfer_end(transfer);
	return outcome;
}
