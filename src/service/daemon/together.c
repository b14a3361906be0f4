/*
 * together.c
 *	  Pins each card's part, evaluates them as jobs of the pool, and adds up their cells.
 *
 * Nothing here waits for a cache or for the backend, so holding several cards' pins is safe.
 */
#include "service/daemon/together.h"

#include "service/daemon/device_call.h"
#include "service/daemon/pool.h"
#include "service/daemon/split.h"

/* The results of all cards but the first take at most this. */
#define MAX_EXTRA_BYTES (UINT64_C(64) << 20)

typedef struct Share
{
	GbmDeviceCall call;
	GbmSplitter *splitter;
	const GbmPart *part;
	GbmPins pins;
	void *memory; /* for those, and for the result unless it is the caller's */
	GbmResult result;
	GbmOutcome outcome;
} Share;

static uint64_t
result_bytes(const GbmRequestHeader *header)
{
	return header->capacity * sizeof(uint64_t) + (uint64_t) header->nsummaries * sizeof(GbmSummary);
}

static GbmStatus
call_evaluate(GbmDeviceCall *call, GbmEngine *engine)
{
	Share *share = (Share *) call;

	return engine->evaluate(engine, &call->host, &share->part->request, &share->result);
}

/* The result is the one to add to, or NULL for a new one. */
static bool
prepare_share(Share *share, GbmPeer *peer, const uint32_t *cards, uint32_t card, float heat,
              const GbmResult *result)
{
	const GbmRequest *request = &peer->call.request;

	*share = (Share){.call = {.run = call_evaluate, .peer = peer, .card = gbm_card(card)},
	                 .splitter = gbm_splitter_create(request, cards)};
	if (share->splitter == NULL)
		return false;

	const GbmPart *part = share->part = gbm_splitter_all_for(share->splitter, card);
	size_t pin_bytes = 2 * sizeof(void *) * part->nblobs;
	void **arrays = share->memory =
		calloc(1, pin_bytes + (result != NULL ? 1 : result_bytes(&request->header)));

	if (arrays == NULL)
		return false;

	uint64_t *counts = (uint64_t *) ((char *) arrays + pin_bytes);

	share->result =
		result != NULL
			? *result
			: (GbmResult){.counts = counts,
	                      .summaries = (GbmSummary *) (counts + request->header.capacity)};
	share->pins = (GbmPins){.cache = share->call.card->cache,
	                        .blobs = part->blobs,
	                        .nblobs = part->nblobs,
	                        .heat = heat,
	                        .entries = (GbmCacheEntry **) (arrays + part->nblobs),
	                        .resident = arrays};
	if (!gbm_cache_pin_resident(&share->pins))
		return false;
	for (uint32_t i = 0; i < part->nblobs; i++)
		part->resident[part->origins[i]] = share->pins.resident[i];
	share->call.host.resident = part->resident;
	return true;
}

static void
release_share(Share *share)
{
	gbm_cache_unpin(&share->pins);
	free(share->memory);
	if (share->splitter != NULL)
		gbm_splitter_free(share->splitter);
}

static bool
run_share(void *argument, uint32_t number, uint32_t thread)
{
	Share *share = (Share *) argument + number;

	share->call.card->nrequests++;
	share->outcome = gbm_device_call_run(&share->call, &share->call.card->queries);
	return share->outcome == GBM_OUTCOME_OK;
}

static void
add_cells(const GbmRequestHeader *header, GbmResult *sum, const GbmResult *part)
{
	for (uint32_t i = 0; i < header->capacity; i++)
		sum->counts[i] += part->counts[i];
	for (uint32_t i = 0; i < header->nsummaries; i++)
	{
		GbmSummary *whole = &sum->summaries[i];
		const GbmSummary *some = &part->summaries[i];

		whole->count += some->count;
		whole->sum_low += some->sum_low;
		whole->sum_high += some->sum_high;
		if (some->min_complement > whole->min_complement)
			whole->min_complement = some->min_complement;
		if (some->max > whole->max)
			whole->max = some->max;
	}
}

/* A lost card is the failure that counts, since the service must then end. */
static const Share *
run_shares(Share *shares, uint32_t nshares, GbmResult *result)
{
	GbmPeer *peer = shares->call.peer;
	uint64_t engine_ns = peer->done.engine_ns;
	uint64_t start_ns = gbm_clock_ns();
	const Share *worst = shares;

	(void) gbm_pool_run(nshares, nshares, run_share, shares);
	peer->done.engine_ns = engine_ns + gbm_clock_ns() - start_ns;
	for (uint32_t i = 1; i < nshares; i++)
	{
		if (worst->outcome == GBM_OUTCOME_OK || shares[i].outcome == GBM_OUTCOME_LOST)
			worst = &shares[i];
		add_cells(&peer->call.request.header, result, &shares[i].result);
	}
	return worst;
}

bool
gbm_evaluate_together(GbmPeer *peer, const uint32_t *cards, float heat, GbmResult *result,
                      GbmOutcome *outcome, GbmCard **card)
{
	const GbmRequestHeader *header = &peer->call.request.header;
	uint32_t used = 0; /* a bit for each card */

	for (uint32_t i = 0; i < header->ntasks; i++)
		used |= cards[i] != GBM_NONE ? 1u << cards[i] : 0;

	uint32_t ncards = (uint32_t) __builtin_popcount(used);

	if (header->output != GBM_OUTPUT_CELLS || ncards < 2 ||
	    (ncards - 1) * result_bytes(header) > MAX_EXTRA_BYTES)
		return false;

	Share shares[GBM_MAX_CARDS + 1];
	uint32_t nshares = 0;
	bool ready = true;

	/* The host has the highest number.  It goes first, since it takes longest. */
	for (uint32_t number = gbm_host_number() + 1; number-- > 0 && ready;)
	{
		if ((used >> number & 1) == 0)
			continue;
		ready = prepare_share(&shares[nshares], peer, cards, number, heat,
		                      nshares == 0 ? result : NULL);
		nshares++;
	}
	if (ready)
	{
		const Share *worst = run_shares(shares, nshares, result);

		*outcome = worst->outcome;
		*card = worst->call.card;
	}
	for (uint32_t i = 0; i < nshares; i++)
		release_share(&shares[i]);
	return ready;
}
