/*
 * gpus_view.c
 *	  The rows of the view gpubitmap_gpus: one for each card, or one that says why none is in use.
 *
 * Every row ends with the same columns about the whole server, which release 0.1.0's view lacks.
 */
#include "postgres.h"

#include "funcapi.h"
#include "service/client/call.h"
#include "service/client/dispatch.h"
#include "service/client/settings.h"
#include "service/client/state.h"
#include "service/client/waits.h"
#include "service/protocol/clock.h"
#include "storage/derived.h"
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

	COLUMN_FIRST_FALLBACK, /* one for each GbmSetback */
	COLUMN_DERIVED_BYTES = COLUMN_FIRST_FALLBACK + GBM_SETBACKS - 1,
	COLUMN_DERIVED_LIMIT_BYTES,
	COLUMN_DERIVED_EVICTIONS,
	COLUMN_DERIVED_REFUSALS,
	COLUMN_CPU_STATE,
	COLUMN_CPU_REASON,
	COLUMN_CPU_SERVICE_PID,
	COLUMN_CPU_FAILURES,
	COLUMN_CPU_FALLBACKS,
	COLUMN_CPU_THREADS,
	COLUMN_CPU_LIMIT_BYTES,
	COLUMN_CPU_CACHED_BYTES,
	COLUMN_CPU_SCRATCH_BYTES,
	COLUMN_CPU_EVICTIONS,
	COLUMN_CPU_REQUESTS,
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
	memset(row->nulls, true, COLUMN_FIRST_FALLBACK * sizeof(bool));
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

static void
describe_fallbacks(Row *row)
{
	uint64 on_cpu = 0;

	for (GbmSetback setback = GBM_SETBACK_NONE + 1; setback < GBM_SETBACKS; setback++)
	{
		set_bigint(row, COLUMN_FIRST_FALLBACK + setback - 1,
		           gbm_service_setbacks(GBM_GPU_SERVICE, setback));
		on_cpu += gbm_service_setbacks(GBM_CPU_SERVICE, setback);
	}
	set_bigint(row, COLUMN_CPU_FALLBACKS, on_cpu);
}

static void
describe_derived(Row *row)
{
	GbmDerivedStatus derived = gbm_derived_status();

	set_bigint(row, COLUMN_DERIVED_BYTES, derived.nbytes);
	set_bigint(row, COLUMN_DERIVED_LIMIT_BYTES, derived.limit_bytes);
	set_bigint(row, COLUMN_DERIVED_EVICTIONS, derived.nevictions);
	set_bigint(row, COLUMN_DERIVED_REFUSALS, derived.nrefusals);
}

static void
add_bigint(Row *row, Column column, uint64 value)
{
	set_bigint(row, column, value + (row->nulls[column] ? 0 : DatumGetInt64(row->values[column])));
}

/* Adds what a service's answer says of its CPU threads. */
static void
describe_threads(Row *row, const GbmCall *call)
{
	const GbmCardStatus *host = &call->cards[call->ncards - 1];

	set_datum(row, COLUMN_CPU_THREADS, Int32GetDatum(host->nthreads));
	set_bigint(row, COLUMN_CPU_LIMIT_BYTES, host->limit_bytes);
	add_bigint(row, COLUMN_CPU_CACHED_BYTES, host->cache.cached_bytes);
	add_bigint(row, COLUMN_CPU_SCRATCH_BYTES, host->scratch_bytes);
	add_bigint(row, COLUMN_CPU_EVICTIONS, host->cache.evictions);
	add_bigint(row, COLUMN_CPU_REQUESTS, host->requests);
}

/* Starts the GPU service as a query would, since only that shows whether it can run. */
static bool
ask_service(GbmCall *call, GbmServiceState *service)
{
	uint64 start_end_ns = gbm_clock_ns() + gbm_service_timeout_ms * GBM_NS_PER_MS;
	uint64 answer_end_ns = 0;

	for (uint32 asked_generation = 0;;)
	{
		if (gbm_device_setting == GBM_DEVICE_CPU || call->service == GBM_CPU_SERVICE)
			gbm_service_state(call->service, service);
		else
			(void) gbm_service_await(call->service, start_end_ns, service);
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

static void
describe_cpu_service(Row *row)
{
	static const char *const states[] = {[GBM_PHASE_IDLE] = "off",
	                                     [GBM_PHASE_STARTING] = "starting",
	                                     [GBM_PHASE_READY] = "unresponsive",
	                                     [GBM_PHASE_UNAVAILABLE] = "unavailable"};
	GbmCardStatus cards[GBM_MAX_STATUSES];
	GbmCall call = {.type = GBM_CALL_STATUS, .service = GBM_CPU_SERVICE, .cards = cards};
	GbmServiceState service;
	bool answered = ask_service(&call, &service);

	set_text(row, COLUMN_CPU_STATE, answered ? "ready" : states[service.phase]);
	set_text(row, COLUMN_CPU_REASON, service.reason);
	if (service.service_pid != 0)
		set_datum(row, COLUMN_CPU_SERVICE_PID, Int32GetDatum(service.service_pid));
	set_bigint(row, COLUMN_CPU_FAILURES, service.nfailures);
	if (answered)
		describe_threads(row, &call);
}

PG_FUNCTION_INFO_V1(gpubitmap_gpu_status);

Datum
gpubitmap_gpu_status(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	GbmCardStatus cards[GBM_MAX_STATUSES];
	GbmCall call = {.type = GBM_CALL_STATUS, .cards = cards};
	GbmServiceState service;
	Row row = {0};

	InitMaterializedSRF(fcinfo, 0);
	if (set->setDesc->natts != COLUMN_COUNT && set->setDesc->natts != COLUMN_FIRST_FALLBACK)
		elog(ERROR, "gpubitmap_gpu_status has the wrong number of output columns");

	bool answered = ask_service(&call, &service);

	memset(row.nulls, true, sizeof(row.nulls));
	if (set->setDesc->natts == COLUMN_COUNT)
	{
		describe_fallbacks(&row);
		describe_derived(&row);
		if (answered)
			describe_threads(&row, &call);
		describe_cpu_service(&row);
	}
	if (!answered)
	{
		describe_absence(&row, &service);
		tuplestore_putvalues(set->setResult, set->setDesc, row.values, row.nulls);
		return (Datum) 0;
	}
	for (uint32 i = 0; i + 1 < call.ncards; i++)
	{
		describe_card(&row, &service, &cards[i]);
		tuplestore_putvalues(set->setResult, set->setDesc, row.values, row.nulls);
	}
	return (Datum) 0;
}
