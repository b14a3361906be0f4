/*
 * local.c
 *	  Runs an errand on the CPU engine, with this backend as the engine's host.
 */
#include "postgres.h"

#include "service/client/errand.h"
#include "miscadmin.h"
#include "service/protocol/clock.h"
#include "utils/memutils.h"

typedef struct LocalHost
{
	GbmHost host;
	GbmErrand *errand;
	MemoryContext context;
} LocalHost;

static void *
allocate(GbmHost *host, size_t nbytes)
{
	return MemoryContextAllocExtended(((LocalHost *) host)->context, nbytes,
	                                  MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);
}

static void
release(GbmHost *host, void *memory)
{
	pfree(memory);
}

static bool
proceed(GbmHost *host)
{
	CHECK_FOR_INTERRUPTS();
	return true;
}

static bool
read_blob(GbmHost *host, uint32_t blob, uint64_t offset, size_t nbytes, void *destination)
{
	GbmJob *job = ((LocalHost *) host)->errand->job;

	return job->read(job, blob, offset, nbytes, destination);
}

static bool
write_output(GbmHost *host, const void *bytes, size_t nbytes)
{
	gbm_errand_deliver(((LocalHost *) host)->errand, bytes, nbytes);
	return true;
}

static void
zero_result(const GbmRequestHeader *header, GbmResult *result)
{
	result->nrows = 0;
	result->overflowed = false;
	if (header->output != GBM_OUTPUT_CELLS || header->capacity == 0)
		return;
	memset(result->counts, 0, header->capacity * sizeof(uint64));
	if (header->task_measures > 0)
		memset(result->summaries, 0, sizeof(GbmSummary) * header->capacity * header->task_measures);
}

static GbmStatus
call_engine(GbmEngine *engine, GbmHost *host, GbmErrand *errand)
{
	if (errand->type == GBM_CALL_RANK)
		return engine->rank(engine, host, errand->values, errand->ranking);
	if (errand->type == GBM_CALL_ENCODE)
		return engine->encode(engine, host, errand->codes);

	/* Engines trust a request, but its numbers come from pages that may be damaged. */
	const char *fault = gbm_request_check(errand->request);

	if (fault != NULL)
	{
		strlcpy(engine->message, fault, sizeof(engine->message));
		return GBM_CORRUPT;
	}
	zero_result(&errand->request->header, errand->result);
	return engine->evaluate(engine, host, errand->request, errand->result);
}

GbmOutcome
gbm_errand_run_here(GbmErrand *errand)
{
	LocalHost local = {.host = {.allocate = allocate,
	                            .release = release,
	                            .proceed = proceed,
	                            .read = read_blob,
	                            .write = write_output},
	                   .errand = errand};
	GbmUsage *usage = errand->job->usage;
	uint64 start_ns = gbm_clock_ns();
	GbmEngine engine;

	gbm_cpu_engine_init(&engine);
	local.context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap engine", ALLOCSET_DEFAULT_SIZES);
	errand->produced_bytes = 0;

	GbmStatus status = call_engine(&engine, &local.host, errand);

	MemoryContextDelete(local.context);
	if (usage != NULL)
	{
		usage->ran_on |= GBM_RAN_ON_CPU;
		usage->engine_ms += (double) (gbm_clock_ns() - start_ns) / GBM_NS_PER_MS;
	}
	if (status == GBM_OK)
		return GBM_OUTCOME_OK;
	if (status == GBM_STOPPED)
		return GBM_OUTCOME_ABANDONED;
	strlcpy(errand->message, engine.message, sizeof(errand->message));
	return status == GBM_NO_MEMORY ? GBM_OUTCOME_NO_MEMORY : GBM_OUTCOME_CORRUPT;
}
