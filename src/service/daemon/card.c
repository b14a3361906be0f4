/*
 * card.c
 *	  Opens the cards, and divides each one's memory limit between blobs and scratch.
 */
#include <stdio.h>
#include <string.h>

#include "service/daemon/card.h"
#include "service/daemon/watchdog.h"

#define QUERY_ENGINES 16
#define BUILD_ENGINES 4

/* Engines may keep this much of the limit as scratch between calls.  The cache has the rest. */
#define SCRATCH_SHARE 8
#define MAX_SCRATCH_BYTES (UINT64_C(4) << 30)

/* Builds leave half of that to queries, and all of it once they are over. */
#define BUILD_SCRATCH_SHARE 2
#define BUILD_IDLE_NS (10 * GBM_NS_PER_S)

static GbmCard listed[GBM_MAX_CARDS];
static uint32_t nlisted;
static GbmCard *usable[GBM_MAX_CARDS];
static uint32_t nusable;
static bool simulated;

/* Covers the following two, and each card's trouble. */
static pthread_mutex_t cards_mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t limit_setting_bytes;
static bool opened;

/* Leaves a phrase in card->trouble and returns a hint, unless it succeeds. */
static const char *
open_device(GbmCard *card)
{
	if (simulated)
		return gbm_cpu_device_open(&card->device, card->trouble) == GBM_OK ? NULL : "";

#ifdef GBM_WITH_CUDA
	const char *hint = "";
	GbmStatus status =
		gbm_cuda_device_open((int) card->ordinal, &card->device, card->trouble, &hint);

	return status == GBM_OK ? NULL : hint;
#else
	snprintf(card->trouble, sizeof(card->trouble), GBM_NO_CUDA_REASON);
	return "Install the CUDA toolkit, then build and install gpubitmap again.";
#endif
}

static const char *
open_card(GbmCard *card)
{
	const char *hint = open_device(card);

	if (hint == NULL && (card->cache = gbm_cache_create(card->device)) == NULL)
	{
		snprintf(card->trouble, sizeof(card->trouble), GBM_OUT_OF_HOST_MEMORY);
		card->device->close(card->device);
		hint = "";
	}
	if (hint != NULL)
	{
		card->device = NULL;
		card->troubled = true;
		return hint;
	}
	gbm_lane_init(&card->queries, card->device, &card->scratch, QUERY_ENGINES, 1);
	gbm_lane_init(&card->builds, card->device, &card->scratch, BUILD_ENGINES, BUILD_SCRATCH_SHARE);
	usable[nusable++] = card;
	return NULL;
}

/* Half of what was free, shared among the times that the card is listed. */
static uint64_t
default_limit_bytes(const GbmCard *card)
{
	uint64_t nlistings = 1;

	for (uint32_t i = 0; i < nusable; i++)
		nlistings += usable[i] != card && usable[i]->ordinal == card->ordinal;
	return card->device->free_bytes / 2 / nlistings;
}

static void
apply_limit(void)
{
	for (uint32_t i = 0; i < nusable; i++)
	{
		GbmCard *card = usable[i];
		uint64_t nbytes =
			limit_setting_bytes != 0 ? limit_setting_bytes : default_limit_bytes(card);

		if (nbytes > card->device->total_bytes)
			nbytes = card->device->total_bytes;

		uint64_t scratch_bytes = nbytes / SCRATCH_SHARE;

		if (scratch_bytes > MAX_SCRATCH_BYTES)
			scratch_bytes = MAX_SCRATCH_BYTES;
		card->scratch.allowed_bytes = scratch_bytes;
		gbm_cache_set_capacity(card->cache, nbytes - scratch_bytes);
		card->limit_bytes = nbytes;
	}
}

void
gbm_cards_open(const GbmServiceSettings *settings)
{
	const char *hints[GBM_MAX_CARDS];

	if (settings->ncards == 0)
		gbm_report_and_exit(GBM_REPORT_UNAVAILABLE, "gpubitmap.gpus is empty",
		                    "List a card in gpubitmap.gpus, and reload the configuration.");

	simulated = settings->simulated != 0;
	for (nlisted = 0; nlisted < settings->ncards; nlisted++)
	{
		listed[nlisted].ordinal = settings->ordinals[nlisted];
		hints[nlisted] = open_card(&listed[nlisted]);
	}
	if (nusable == 0)
		gbm_report_and_exit(GBM_REPORT_UNAVAILABLE, listed[0].trouble, hints[0]);

	pthread_mutex_lock(&cards_mutex);
	opened = true;
	apply_limit();
	pthread_mutex_unlock(&cards_mutex);
}

void
gbm_cards_set_limit(uint64_t limit_bytes)
{
	pthread_mutex_lock(&cards_mutex);
	limit_setting_bytes = limit_bytes;
	if (opened)
		apply_limit();
	pthread_mutex_unlock(&cards_mutex);
}

void
gbm_cards_tidy(void)
{
	for (uint32_t i = 0; i < nusable; i++)
	{
		GbmCard *card = usable[i];
		bool over = card->scratch.held_bytes > card->scratch.allowed_bytes;

		gbm_cache_shrink(card->cache, UINT64_MAX);
		gbm_lane_free_scratch(&card->builds, over ? 0 : BUILD_IDLE_NS);
		if (over)
			gbm_lane_free_scratch(&card->queries, 0);
	}
}

/* Memory that cannot be pinned is merely slower. */
void
gbm_cards_pin(void *memory, size_t nbytes)
{
	for (uint32_t i = 0; i < nusable; i++)
	{
		gbm_watch_progress();
		(void) usable[i]->device->pin(usable[i]->device, memory, nbytes);
		gbm_watch_end();
	}
}

bool
gbm_cards_are_simulated(void)
{
	return simulated;
}

uint32_t
gbm_cards_status(GbmCardStatus *statuses)
{
	for (uint32_t i = 0; i < nlisted; i++)
	{
		GbmCard *card = &listed[i];
		GbmCardStatus *status = &statuses[i];

		*status = (GbmCardStatus){.ordinal = card->ordinal, .usable = card->device != NULL};
		pthread_mutex_lock(&cards_mutex);
		if (card->troubled)
			snprintf(status->trouble, sizeof(status->trouble), "%s", card->trouble);
		pthread_mutex_unlock(&cards_mutex);
		if (card->device == NULL)
			continue;
		snprintf(status->name, sizeof(status->name), "%s", card->device->name);
		status->total_bytes = card->device->total_bytes;
		status->limit_bytes = card->limit_bytes;
		status->scratch_bytes = card->scratch.held_bytes;
		status->requests = card->nrequests;
		status->builds = card->nbuilds;
		gbm_cache_status(card->cache, &status->cache);
	}
	return nlisted;
}

uint32_t
gbm_card_count(void)
{
	return nusable;
}

GbmCard *
gbm_card(uint32_t number)
{
	return usable[number];
}

uint32_t
gbm_card_number_for(GbmBlobId id)
{
	return (uint32_t) (id.high % nusable);
}

GbmCard *
gbm_card_for_build(void)
{
	static _Atomic uint32_t turn;

	return usable[turn++ % nusable];
}

void
gbm_card_relieve(GbmCard *card, bool everything)
{
	GbmCacheStatus status;

	gbm_lane_free_scratch(&card->builds, 0);
	gbm_lane_free_scratch(&card->queries, 0);
	gbm_cache_status(card->cache, &status);
	gbm_cache_shrink(card->cache, everything ? 0 : status.cached_bytes / 2);
}

void
gbm_card_note(GbmCard *card, const char *trouble)
{
	if (trouble == NULL && !card->troubled)
		return;
	pthread_mutex_lock(&cards_mutex);
	card->troubled = trouble != NULL;
	if (trouble != NULL)
		snprintf(card->trouble, sizeof(card->trouble), "%s", trouble);
	pthread_mutex_unlock(&cards_mutex);
}
