/*
 * evaluate.c
 *	  Serves a request: on all its cards at once if its blobs are resident, else part by part.
 */
#include <string.h>

#include "service/daemon/demand.h"
#include "service/daemon/device_call.h"
#include "service/daemon/placement.h"
#include "service/daemon/session.h"
#include "service/daemon/split.h"
#include "service/daemon/supply.h"
#include "service/daemon/together.h"

/* A request that cannot stay in the cache streams through this fraction of it. */
#define STREAM_SHARE 4

typedef struct Evaluation
{
	GbmDeviceCall call;
	const GbmRequest *request; /* the whole, or a part */
	GbmResult result;

	GbmSpilling spilling;
	uint32_t *cards; /* of the tasks */
	GbmSplitter *splitter;
	bool streamed;
	uint64_t bound_bytes[GBM_MAX_CARDS + 1]; /* what the whole request takes on each card */
	uint64_t budget_bytes[GBM_MAX_CARDS + 1];
} Evaluation;

/* The result's two arrays, as far as the first count rows reach, or all count cells. */
static void
result_arrays(const GbmRequestHeader *header, const GbmResult *result, size_t count,
              struct iovec *arrays)
{
	if (header->output != GBM_OUTPUT_CELLS)
	{
		arrays[0] = (struct iovec){result->tids, count * sizeof(GbmTid)};
		arrays[1] = (struct iovec){result->codes, count * header->row_codes * sizeof(uint64_t)};
	}
	else
	{
		arrays[0] = (struct iovec){result->counts, count * sizeof(uint64_t)};
		arrays[1] = (struct iovec){result->summaries, header->nsummaries * sizeof(GbmSummary)};
	}
}

static bool
start_result(GbmPeer *peer, GbmResult *result)
{
	const GbmRequestHeader *header = &peer->call.request.header;
	struct iovec arrays[2];

	*result = (GbmResult){0};
	result_arrays(header, result, header->capacity, arrays);

	size_t nbytes = arrays[0].iov_len + arrays[1].iov_len;
	uint64_t *memory = gbm_buffer_reserve(&peer->result_arrays, nbytes);

	if (memory == NULL)
		return false;
	if (header->output != GBM_OUTPUT_CELLS)
	{
		result->tids = memory;
		result->codes = memory + header->capacity;
	}
	else
	{
		memset(memory, 0, nbytes);
		result->counts = memory;
		result->summaries = (GbmSummary *) (memory + header->capacity);
	}
	return true;
}

static GbmOutcome
send_result(GbmPeer *peer, const GbmResult *result)
{
	const GbmRequestHeader *header = &peer->call.request.header;
	struct iovec arrays[2];

	if (result->overflowed)
		peer->done.flags |= GBM_REPLY_OVERFLOWED;
	else
		peer->done.count = header->output != GBM_OUTPUT_CELLS ? result->nrows : header->capacity;
	result_arrays(header, result, peer->done.count, arrays);

	GbmOutcome outcome = gbm_peer_send(peer, &peer->done, arrays, 2, -1);

	gbm_buffer_retire(&peer->result_arrays, result->overflowed
	                                            ? peer->result_arrays.nbytes
	                                            : arrays[0].iov_len + arrays[1].iov_len);
	return outcome;
}

static GbmStatus
call_evaluate(GbmDeviceCall *call, GbmEngine *engine)
{
	Evaluation *evaluation = (Evaluation *) call;

	return engine->evaluate(engine, &call->host, evaluation->request, &evaluation->result);
}

static GbmOutcome
evaluate_pinned(Evaluation *evaluation, const GbmRequest *request, void *const *resident)
{
	GbmCard *card = evaluation->call.card;

	card->nrequests++;
	evaluation->request = request;
	evaluation->call.host.resident = resident;
	return gbm_device_call_run(&evaluation->call, request->header.output == GBM_OUTPUT_GROUPS
	                                                  ? &card->tallies
	                                                  : &card->queries);
}

static GbmOutcome
out_of_host_memory(GbmPeer *peer)
{
	return gbm_peer_fail(peer, GBM_OUTCOME_NO_MEMORY, GBM_OUT_OF_HOST_MEMORY);
}

/* A card shares its memory between blobs and scratch, so evicting may help.  The host does not. */
static bool
may_retry(const Evaluation *evaluation, GbmOutcome outcome)
{
	return gbm_ran_out_of_memory(outcome) && !evaluation->call.card->is_host;
}

/* The usual case, which allocates nothing.  False if it does not apply. */
static bool
evaluate_resident(Evaluation *evaluation, GbmOutcome *outcome)
{
	GbmPeer *peer = evaluation->call.peer;
	const GbmRequest *request = &peer->call.request;
	GbmPins pins;

	evaluation->call.card = gbm_card(0);
	if (gbm_card_count() > 1 ||
	    !gbm_pins_init(&pins, peer, gbm_card(0), request->blobs, request->header.nblobs) ||
	    !gbm_cache_pin_resident(&pins))
		return false;
	*outcome = start_result(peer, &evaluation->result)
	               ? evaluate_pinned(evaluation, request, pins.resident)
	               : out_of_host_memory(peer);
	gbm_cache_unpin(&pins);
	return !may_retry(evaluation, *outcome);
}

/* Has the card been given only what it has room for? */
static bool
is_fitted(const Evaluation *evaluation, uint32_t card)
{
	return evaluation->spilling != GBM_SPILL_NOTHING && card != gbm_host_number();
}

/* Placing tasks that may spill has heated their blobs already, whether or not they then stayed. */
static float
heat_of_pinning(const Evaluation *evaluation)
{
	return evaluation->spilling == GBM_SPILL_NOTHING
	           ? gbm_heat_of_use(&evaluation->call.peer->call.request)
	           : 0;
}

/* Sets absent[] by the whole request's indexes, and finds any card that is too small. */
static void
survey(Evaluation *evaluation, bool *absent, bool *part_absent)
{
	const GbmPart *part;

	for (uint32_t i = 0; i <= gbm_host_number(); i++)
		evaluation->budget_bytes[i] = UINT64_MAX;
	gbm_splitter_restart(evaluation->splitter, evaluation->budget_bytes);
	while ((part = gbm_splitter_next(evaluation->splitter)) != NULL)
	{
		uint32_t nblobs = part->nblobs;

		evaluation->bound_bytes[part->card] += part->bound_bytes;
		gbm_cache_find_absent(gbm_card(part->card)->cache, part->blobs, nblobs, part_absent);
		for (uint32_t i = 0; i < nblobs; i++)
			absent[part->origins[i]] |= part_absent[i];
	}
	for (uint32_t i = 0; i <= gbm_host_number(); i++)
	{
		if (!is_fitted(evaluation, i) &&
		    evaluation->bound_bytes[i] > gbm_cache_capacity(gbm_card(i)->cache))
		{
			evaluation->streamed = true;
			evaluation->call.card = gbm_card(i);
		}
	}
}

static GbmOutcome
weigh_upload(GbmPeer *peer, const bool *absent, bool streamed)
{
	const GbmRequest *request = &peer->call.request;
	uint64_t cpu_bytes = peer->call.header.cpu_bytes;
	GbmDemand demand = {0};

	if (cpu_bytes == GBM_NO_ALTERNATIVE)
		return GBM_OUTCOME_OK;
	for (uint32_t i = 0; i < request->header.nblobs; i++)
	{
		if (absent[i])
			gbm_demand_add(&demand, &request->blobs[i]);
	}

	bool pays = gbm_demand_pays(&demand, cpu_bytes, !streamed);

	for (uint32_t i = 0; i < request->header.nblobs; i++)
	{
		if (absent[i])
			gbm_demand_settle(&demand, &request->blobs[i], cpu_bytes, pays);
	}
	if (pays)
		return GBM_OUTCOME_OK;
	if (streamed)
		return gbm_peer_fail(peer, GBM_OUTCOME_TOO_LARGE,
		                     "the bitmaps exceed gpubitmap.gpu_memory_limit");
	return gbm_peer_fail(peer, GBM_OUTCOME_DECLINED, "the bitmaps are not in GPU memory yet");
}

static GbmOutcome
admit(Evaluation *evaluation)
{
	GbmPeer *peer = evaluation->call.peer;
	size_t nblobs = peer->call.request.header.nblobs;
	bool *absent = calloc(2 * nblobs + 1, sizeof(bool));

	if (absent == NULL)
		return out_of_host_memory(peer);
	survey(evaluation, absent, absent + nblobs);

	GbmOutcome outcome = weigh_upload(peer, absent, evaluation->streamed);

	if (outcome == GBM_OUTCOME_TOO_LARGE)
		gbm_card_note(evaluation->call.card, peer->message);
	free(absent);
	return outcome;
}

static GbmOutcome
evaluate_part(Evaluation *evaluation, const GbmPart *part)
{
	GbmPeer *peer = evaluation->call.peer;
	GbmCard *card = evaluation->call.card = gbm_card(part->card);
	GbmPins pins;

	if (!gbm_pins_init(&pins, peer, card, part->blobs, part->nblobs))
		return out_of_host_memory(peer);
	pins.streamed = evaluation->streamed;
	pins.by_heat = is_fitted(evaluation, part->card);
	pins.heat = heat_of_pinning(evaluation);

	GbmOutcome outcome = gbm_supply(peer, card, &pins, part->origins);

	if (outcome == GBM_OUTCOME_OK)
	{
		for (uint32_t i = 0; i < part->nblobs; i++)
			part->resident[part->origins[i]] = pins.resident[i];
		outcome = evaluate_pinned(evaluation, &part->request, part->resident);
	}
	gbm_cache_unpin(&pins);
	return outcome;
}

/* The first attempt uses the largest parts that suit the cache, and the last single tasks. */
static GbmOutcome
evaluate_parts(Evaluation *evaluation, int attempt)
{
	GbmOutcome outcome = GBM_OUTCOME_OK;
	const GbmPart *part;

	if (!start_result(evaluation->call.peer, &evaluation->result))
		return out_of_host_memory(evaluation->call.peer);
	for (uint32_t i = 0; i <= gbm_host_number(); i++)
	{
		uint64_t nbytes = gbm_cache_capacity(gbm_card(i)->cache);

		if (nbytes > evaluation->bound_bytes[i])
			nbytes = evaluation->bound_bytes[i];
		if (evaluation->streamed)
			nbytes /= STREAM_SHARE;
		evaluation->budget_bytes[i] = attempt < GBM_MEMORY_ATTEMPTS ? nbytes : 0;
	}
	gbm_splitter_restart(evaluation->splitter, evaluation->budget_bytes);
	while (outcome == GBM_OUTCOME_OK && !evaluation->result.overflowed &&
	       (part = gbm_splitter_next(evaluation->splitter)) != NULL)
	{
		outcome = evaluate_part(evaluation, part);

		/* If others have filled the card, the limit does not make room for the next part. */
		if (attempt == GBM_MEMORY_ATTEMPTS && !evaluation->call.card->is_host)
			gbm_cache_shrink(evaluation->call.card->cache, 0);
	}
	return outcome;
}

static GbmOutcome
evaluate_split(Evaluation *evaluation)
{
	GbmOutcome outcome = admit(evaluation);

	for (int attempt = 1; outcome == GBM_OUTCOME_OK; attempt++)
	{
		outcome = evaluate_parts(evaluation, attempt);

		/* A part can also be too large because the limit has just been lowered. */
		if ((!may_retry(evaluation, outcome) && outcome != GBM_OUTCOME_TOO_LARGE) ||
		    attempt == GBM_MEMORY_ATTEMPTS)
			break;
		if (gbm_ran_out_of_memory(outcome))
			gbm_card_relieve(evaluation->call.card, attempt > 1);
		else if (attempt > 1)
			break;
		evaluation->streamed = true;
		outcome = GBM_OUTCOME_OK;
	}
	return outcome;
}

static GbmOutcome
evaluate_placed(Evaluation *evaluation)
{
	GbmPeer *peer = evaluation->call.peer;
	const GbmCallHeader *call = &peer->call.header;
	bool insists = call->cpu_bytes == GBM_NO_ALTERNATIVE;

	/* A backend that insists on the GPU has other requests streamed through it. */
	bool is_tally = peer->call.request.header.output == GBM_OUTPUT_GROUPS;
	bool may_spill = call->nthreads > 0 && (is_tally || !insists) && !gbm_card(0)->is_host;
	GbmOutcome outcome;

	evaluation->spilling = !may_spill ? GBM_SPILL_NOTHING
	                       : insists  ? GBM_SPILL_OVERSIZE
	                                  : GBM_SPILL_COLD;
	evaluation->cards = gbm_place_tasks(&peer->call.request, evaluation->spilling);
	if (evaluation->cards == NULL || !start_result(peer, &evaluation->result))
		return out_of_host_memory(peer);
	if (gbm_evaluate_together(peer, evaluation->cards, heat_of_pinning(evaluation),
	                          &evaluation->result, &outcome, &evaluation->call.card) &&
	    !may_retry(evaluation, outcome))
		return outcome;

	evaluation->splitter = gbm_splitter_create(&peer->call.request, evaluation->cards);
	if (evaluation->splitter == NULL)
		return out_of_host_memory(peer);
	outcome = evaluate_split(evaluation);
	gbm_splitter_free(evaluation->splitter);

	bool found_no_room = outcome == GBM_OUTCOME_TOO_LARGE ||
	                     (outcome == GBM_OUTCOME_NO_MEMORY && evaluation->call.card->is_host);

	if (!is_tally || !insists || !found_no_room)
		return outcome;

	/* The backend then asks for cells instead. */
	evaluation->result.overflowed = true;
	return GBM_OUTCOME_OK;
}

GbmOutcome
gbm_serve_evaluate(GbmPeer *peer)
{
	Evaluation evaluation = {.call = {.run = call_evaluate, .peer = peer}};
	GbmOutcome outcome;

	if (!evaluate_resident(&evaluation, &outcome))
	{
		outcome = evaluate_placed(&evaluation);
		free(evaluation.cards);
	}
	if (outcome == GBM_OUTCOME_OK)
		return send_result(peer, &evaluation.result);
	gbm_buffer_retire(&peer->result_arrays, peer->result_arrays.nbytes);
	return outcome;
}
