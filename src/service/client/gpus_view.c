/*
 * gpus_view.c
 *	  The rows of the view gpubitmap_gpus: one for each card, or one that says why none is in use.
 */
#include "postgres.h"

#include "funcapi.h"
#include "service/client/call.h"
#include "service/client/dispatch.h"
#include "service/client/settings.h"
#include "service/client/state.h"
#include "service/client/waits.h"
#include "service/protocol/clock.h"
#include "utils/builtins.h"

/* A monitoring query should not hang along with what it monitors. */
#define ANSWER_TIMEOUT_NS (2 * GBM_NS_PER_S)
#define RETRY_PAUSE_MS 5

#define SESSION_OFF_REASON "gpubitmap.device is cpu"
#define SESSION_OFF_HINT "Set gpubitmap.device to auto."

/* In the order of the SQL definition. */
typedef enum Column
{
	COLUMN_GPU,
	COLUMN_NAME,
	COLUMN_STATE,
	COLUMN_REASON,
	COLUMN_HINT,
	COLUMN_SESSION_CPU_REASON,
	COLUMN_TOTAL_BYTES,
	COLUMN_LIMIT_BYTES,
	COLUMN_CACHED_BYTES,
	COLUMN_PINNED_BYTES,
	COLUMN_SCRATCH_BYTES,
	COLUMN_CACHED_BLOBS,
	COLUMN_CACHE_HITS,
	COLUMN_CACHE_MISSES,
	COLUMN_EVICTIONS,
	COLUMN_UPLOADED_BYTES,
	COLUMN_REQUESTS,
	COLUMN_BUILD_STEPS,
	COLUMN_CLIENTS,
	COLUMN_STAGING_BYTES,
	COLUMN_SERVICE_PID,
	COLUMN_FAILURES,
	COLUMN_LAST_FAILURE,
	COLUMN_COUNT
} Column;

typedef struct Row
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
} Row;

static void
set_datum(Row *row, Column column, Datum value)
{
	row->values[column] = value;
	row->nulls[column] = false;
}

static void
set_bigint(Row *row, Column column, uint64 value)
{
	set_datum(row, column, Int64GetDatum((int64) value));
}

/* Empty is NULL. */
static void
set_text(Row *row, Column column, const char *value)
{
	if (value[0] != '\0')
		set_datum(row, column, CStringGetTextDatum(value));
}

static void
begin_row(Row *row, const GbmServiceState *service, const char *state, const char *reason,
          const char *hint)
{
	memset(row->values, 0, sizeof(row->values));
	memset(row->nulls, true, sizeof(row->nulls));
	set_text(row, COLUMN_STATE, state);
	set_text(row, COLUMN_REASON, reason);
	set_text(row, COLUMN_HINT, hint);
	set_text(row, COLUMN_SESSION_CPU_REASON, gbm_dispatch_cpu_reason());
	if (service->service_pid != 0)
		set_datum(row, COLUMN_SERVICE_PID, Int32GetDatum(service->service_pid));
	set_bigint(row, COLUMN_FAILURES, service->nfailures);
	set_text(row, COLUMN_LAST_FAILURE, service->last_failure);
}

static void
describe_card(Row *row, const GbmServiceState *service, const GbmCardStatus *card)
{
	if (!card->usable)
		begin_row(row, service, "unavailable", card->trouble,
		          "Check the card with nvidia-smi, or remove it from gpubitmap.gpus.");
	else if (gbm_device_setting == GBM_DEVICE_CPU)
		begin_row(row, service, "ready", SESSION_OFF_REASON, SESSION_OFF_HINT);
	else if (card->trouble[0] != '\0')
		begin_row(row, service, "ready", card->trouble,
		          "Raise gpubitmap.gpu_memory_limit, or free memory that other programs hold on "
		          "the card.");
	else
		begin_row(row, service, "ready", "", "");
	set_datum(row, COLUMN_GPU, Int32GetDatum((int32) card->ordinal));
	if (!card->usable)
		return;

	set_text(row, COLUMN_NAME, card->name);
	set_bigint(row, COLUMN_TOTAL_BYTES, card->total_bytes);
	set_bigint(row, COLUMN_LIMIT_BYTES, card->limit_bytes);
	set_bigint(row, COLUMN_CACHED_BYTES, card->cache.cached_bytes);
	set_bigint(row, COLUMN_PINNED_BYTES, card->cache.pinned_bytes);
	set_bigint(row, COLUMN_SCRATCH_BYTES, card->scratch_bytes);
	set_bigint(row, COLUMN_CACHED_BLOBS, card->cache.blobs);
	set_bigint(row, COLUMN_CACHE_HITS, card->cache.hits);
	set_bigint(row, COLUMN_CACHE_MISSES, card->cache.misses);
	set_bigint(row, COLUMN_EVICTIONS, card->cache.evictions);
	set_bigint(row, COLUMN_UPLOADED_BYTES, card->cache.uploaded_bytes);
	set_bigint(row, COLUMN_REQUESTS, card->requests);
	set_bigint(row, COLUMN_BUILD_STEPS, card->builds);
	set_bigint(row, COLUMN_CLIENTS, card->clients);
	set_bigint(row, COLUMN_STAGING_BYTES, card->leased_bytes);
}

static void
describe_absence(Row *row, const GbmServiceState *service)
{
	if (service->phase == GBM_PHASE_READY)
		begin_row(row, service, "unresponsive", "the GPU service does not answer",
		          "It is replaced after gpubitmap.service_timeout.");
	else if (gbm_device_setting == GBM_DEVICE_CPU)
		begin_row(row, service, "off", SESSION_OFF_REASON, SESSION_OFF_HINT);
	else if (service->phase == GBM_PHASE_UNAVAILABLE)
		begin_row(row, service, "unavailable", service->reason, service->hint);
	else
		begin_row(row, service, "starting", service->reason,
		          "Ask again shortly, and see the server log if this lasts.");
}

/* Starts the service as a query would, since only that shows whether it can run. */
static bool
ask_service(GbmCall *call, GbmServiceState *service)
{
	uint64 start_end_ns = gbm_clock_ns() + gbm_service_timeout_ms * GBM_NS_PER_MS;
	uint64 answer_end_ns = 0;

	for (uint32 asked_generation = 0;;)
	{
		if (gbm_device_setting == GBM_DEVICE_CPU)
			gbm_service_state(service);
		else
			(void) gbm_service_await(start_end_ns, service);
		if (service->phase != GBM_PHASE_READY)
			return false;
		if (service->generation != asked_generation)
			answer_end_ns = gbm_clock_ns() + ANSWER_TIMEOUT_NS;
		asked_generation = service->generation;
		if (gbm_call_run_on_service(call, asked_generation, answer_end_ns) == GBM_OUTCOME_OK)
			return true;
		if (gbm_clock_ns() >= answer_end_ns)
			return false;
		gbm_wait_briefly(GBM_WAIT_SERVICE_START, RETRY_PAUSE_MS);
	}
}

PG_FUNCTION_INFO_V1(gpubitmap_gpu_status);

Datum
gpubitmap_gpu_status(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	GbmCardStatus cards[GBM_MAX_CARDS];
	GbmCall call = {.type = GBM_CALL_STATUS, .cards = cards};
	GbmServiceState service;
	Row row;

	InitMaterializedSRF(fcinfo, 0);
	if (set->setDesc->natts != COLUMN_COUNT)
		elog(ERROR, "gpubitmap_gpu_status has the wrong number of output columns");

	if (!ask_service(&call, &service))
	{
		describe_absence(&row, &service);
		tuplestore_putvalues(set->setResult, set->setDesc, row.values, row.nulls);
		return (Datum) 0;
	}
	for (uint32 i = 0; i < call.ncards; i++)
	{
		describe_card(&row, &service, &cards[i]);
		tuplestore_putvalues(set->setResult, set->setDesc, row.values, row.nulls);
	}
	return (Datum) 0;
}
