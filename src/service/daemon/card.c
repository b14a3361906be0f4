/*
 * card.c
 *	  Opens the cards, and divides each one's memory limit between blobs and scratch.
 */
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "service/daemon/card.h"
#include "service/daemon/machine.h"
#include "service/daemon/pool.h"
#include "service/daemon/watchdog.h"

#define QUERY_ENGINES 16
#define BUILD_ENGINES 4

/* Engines may keep this much of the limit as scratch between calls.  The cache has the rest. */
#define SCRATCH_SHARE 8
#define MAX_SCRATCH_BYTES (UINT64_C(4) << 30)

/* Builds leave half of that to queries, and all of it once they are over. */
#define BUILD_SCRATCH_SHARE 2
#define BUILD_IDLE_NS (10 * GBM_NS_PER_S)
#define TALLY_IDLE_NS (300 * GBM_NS_PER_S)

/* The host's limit is by default this fraction of memory.  Calls in progress get some of it. */
#define HOST_SHARE 8
#define HOST_SCRATCH_SHARE 4

/* Whatever the limit, the host's cache gives way before less than this fraction is free. */
#define HOST_RESERVE_SHARE 10

static GbmCard host = {.is_host = true};
static GbmCard listed[GBM_MAX_CARDS];
static uint32_t nlisted;
static GbmCard *usable[GBM_MAX_CARDS];
static uint32_t nusable;
static bool simulated;

/* Covers the following two, and each card's trouble. */
static pthread_mutex_t cards_mutex = PTHREAD_MUTEX_INITIALIZER;
static GbmServiceSettings limits;
static bool opened;

/* Leaves a phrase in card->trouble and returns a hint, unless it succeeds. */
static const char *
open_device(GbmCard *card)
{
	if (simulated || card->is_host)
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
	gbm_lane_init(&card->queries, card->device, &card->scratch,
	              card->is_host ? GBM_MAX_LANE_ENGINES : QUERY_ENGINES, 1);
	gbm_lane_init(&card->builds, card->device, &card->scratch, BUILD_ENGINES, BUILD_SCRATCH_SHARE);
	gbm_lane_init(&card->tallies, card->device, &card->scratch, 1, 1);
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

/* The machine's figures change, so this is repeated every second. */
static void
apply_host_limit(void)
{
	uint64_t machine_bytes = gbm_machine_bytes();
	uint64_t nbytes =
		limits.cpu_limit_bytes != 0 ? limits.cpu_limit_bytes : machine_bytes / HOST_SHARE;
	uint64_t reserve_bytes = machine_bytes / HOST_RESERVE_SHARE;
	uint32_t nthreads = limits.cpu_threads != 0 ? limits.cpu_threads : gbm_machine_cores();
	GbmCacheStatus cache;

	gbm_cache_status(host.cache, &cache);

	uint64_t room_bytes = gbm_machine_free_bytes() + cache.cached_bytes + host.scratch.held_bytes;

	room_bytes = room_bytes > reserve_bytes ? room_bytes - reserve_bytes : 0;
	host.limit_bytes = nbytes = nbytes < room_bytes ? nbytes : room_bytes;
	host.scratch.allowed_bytes = nbytes / HOST_SCRATCH_SHARE;
	nbytes -= nbytes / HOST_SCRATCH_SHARE;
	gbm_cache_set_capacity(host.cache, nbytes);
	gbm_pool_set_size(nthreads);
	gbm_report_capacity((GbmCpuCapacity){nthreads, (uint32_t) (nbytes >> 20)});
}

static void
apply_limits(void)
{
	for (uint32_t i = 0; i < nusable && usable[i] != &host; i++)
	{
		GbmCard *card = usable[i];
		uint64_t nbytes = limits.limit_bytes != 0 ? limits.limit_bytes : default_limit_bytes(card);

		if (nbytes > card->device->total_bytes)
			nbytes = card->device->total_bytes;

		uint64_t scratch_bytes = nbytes / SCRATCH_SHARE;

		if (scratch_bytes > MAX_SCRATCH_BYTES)
			scratch_bytes = MAX_SCRATCH_BYTES;
		card->scratch.allowed_bytes = scratch_bytes;
		gbm_cache_set_capacity(card->cache, nbytes - scratch_bytes);
		card->limit_bytes = nbytes;
	}
	apply_host_limit();
}

static void
open_listed(const GbmServiceSettings *settings)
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
		if (hints[nlisted] == NULL)
			usable[nusable++] = &listed[nlisted];
	}
	if (nusable == 0)
		gbm_report_and_exit(GBM_REPORT_UNAVAILABLE, listed[0].trouble, hints[0]);
}

void
gbm_cards_open(const GbmServiceSettings *settings)
{
	if (open_card(&host) != NULL)
		gbm_report_and_exit(GBM_REPORT_UNAVAILABLE, host.trouble, NULL);
	if (settings->service == GBM_CPU_SERVICE)
		usable[nusable++] = &host;
	else
		open_listed(settings);

	pthread_mutex_lock(&cards_mutex);
	opened = true;
	apply_limits();
	pthread_mutex_unlock(&cards_mutex);
}

void
gbm_cards_set_limits(const GbmServiceSettings *settings)
{
	pthread_mutex_lock(&cards_mutex);
	limits = *settings;
	if (opened)
		apply_limits();
	pthread_mutex_unlock(&cards_mutex);
}

static void
tidy_host(void)
{
	static uint64_t nfreed_before;
	GbmCacheStatus cache;

	pthread_mutex_lock(&cards_mutex);
	apply_host_limit();
	pthread_mutex_unlock(&cards_mutex);
	gbm_scratch_tidy(&host.scratch);
	gbm_cache_shrink(host.cache, UINT64_MAX);
	gbm_cache_status(host.cache, &cache);

#ifdef M_TRIM_THRESHOLD
	/* glibc would keep the blobs that it freed between others. */
	if (cache.misses - cache.blobs != nfreed_before)
		(void) malloc_trim(0);
#endif
	nfreed_before = cache.misses - cache.blobs;
}

void
gbm_cards_tidy(void)
{
	tidy_host();
	for (uint32_t i = 0; i < nusable && usable[i] != &host; i++)
	{
		GbmCard *card = usable[i];
		bool over = card->scratch.held_bytes > card->scratch.allowed_bytes;

		gbm_cache_shrink(card->cache, UINT64_MAX);
		gbm_lane_free_scratch(&card->builds, over ? 0 : BUILD_IDLE_NS);
		gbm_lane_free_scratch(&card->tallies, over ? 0 : TALLY_IDLE_NS);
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
	for (uint32_t i = 0; i <= nlisted; i++)
	{
		GbmCard *card = i < nlisted ? &listed[i] : &host;
		GbmCardStatus *status = &statuses[i];

		*status = (GbmCardStatus){.ordinal = card->ordinal, .usable = card->device != NULL};
		pthread_mutex_lock(&cards_mutex);
		if (card->troubled)
			snprintf(status->trouble, sizeof(status->trouble), "%s", card->trouble);
		pthread_mutex_unlock(&cards_mutex);
		if (card->device == NULL)
			continue;
		snprintf(status->name, sizeof(status->name), "%s", card->device->name);
		status->nthreads = card->is_host ? (uint16_t) gbm_pool_size() : 0;
		status->total_bytes = card->device->total_bytes;
		status->limit_bytes = card->limit_bytes;
		status->scratch_bytes = card->scratch.held_bytes;
		status->requests = card->nrequests;
		status->builds = card->nbuilds;
		gbm_cache_status(card->cache, &status->cache);
	}
	return nlisted + 1;
}

uint32_t
gbm_card_count(void)
{
	return nusable;
}

GbmCard *
gbm_card(uint32_t number)
{
	return number < nusable ? usable[number] : &host;
}

uint32_t
gbm_host_number(void)
{
	return usable[0] == &host ? 0 : nusable;
}

uint32_t
gbm_card_number_for(GbmBlobId id)
{
	return (uint32_t) (id.high % nusable);
}

uint64_t
gbm_card_tally_bytes(const GbmCard *card)
{
	return card->limit_bytes / GBM_TALLY_SHARE;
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
	gbm_lane_free_scratch(&card->tallies, 0);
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
