/*
 * local.c
 *	  Runs a call on the CPU engine, with this backend as the engine's host.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "service/client/call.h"
#include "service/client/dispatch.h"
#include "service/protocol/clock.h"
#include "utils/memutils.h"

#define KEPT_BYTES ((Size) 1024 * 1024)

typedef struct LocalHost
{
	GbmHost host;
	GbmCall *call;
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
	GbmCaller *caller = ((LocalHost *) host)->call->caller;

	return caller->read(caller, blob, offset, nbytes, destination);
}

static bool
write_output(GbmHost *host, const void *bytes, size_t nbytes)
{
	gbm_call_deliver(((LocalHost *) host)->call, bytes, nbytes);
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
	if (header->nsummaries > 0)
		memset(result->summaries, 0, header->nsummaries * sizeof(GbmSummary));
}

static GbmStatus
call_engine(GbmEngine *engine, GbmHost *host, GbmCall *call)
{
	if (call->type == GBM_CALL_RANK)
		return engine->rank(engine, host, call->values, call->ranking);
	if (call->type == GBM_CALL_ENCODE)
		return engine->encode(engine, host, call->codes);

	/* Engines trust a request, but its numbers come from pages that may be damaged. */
	const char *fault = gbm_request_check(call->request);

	if (fault != NULL)
	{
		strlcpy(engine->message, fault, sizeof(engine->message));
		return GBM_CORRUPT;
	}
	zero_result(&call->request->header, call->result);
	return engine->evaluate(engine, host, call->request, call->result);
}

/*
 * The first block of the engine's memory is kept between calls.  If it were freed, the C library
 * would give it back to the kernel, and a small query would spend half its time in page faults.
 */
static GbmStatus
call_with_memory(GbmEngine *engine, LocalHost *local)
{
	static MemoryContext context;
	GbmStatus status;

	if (context == NULL)
		context = GenerationContextCreate(TopMemoryContext, "gpubitmap engine", KEPT_BYTES,
		                                  KEPT_BYTES, KEPT_BYTES);
	local->context = context;
	PG_TRY();
	{
		status = call_engine(engine, &local->host, local->call);
	}
	PG_FINALLY();
	{
		MemoryContextReset(context);
	}
	PG_END_TRY();
	return status;
}

uint64
gbm_local_tally_bytes(void)
{
	return Max(get_hash_memory_limit(), KEPT_BYTES / 2);
}

GbmOutcome
gbm_call_run_here(GbmCall *call)
{
	LocalHost local = {.host = {.allocate = allocate,
	                            .release = release,
	                            .proceed = proceed,
	                            .read = read_blob,
	                            .write = write_output,
	                            .tally_bytes = gbm_local_tally_bytes()},
	                   .call = call};
	GbmUsage *usage = call->caller->usage;
	uint64 start_ns = gbm_clock_ns();
	GbmEngine engine;

	gbm_cpu_engine_init(&engine);
	call->produced_bytes = 0;

	GbmStatus status = call_with_memory(&engine, &local);

	if (usage != NULL)
	{
		usage->ran_on |= GBM_RAN_ON_CPU;
		usage->engine_ms += (double) (gbm_clock_ns() - start_ns) / GBM_NS_PER_MS;
	}
	if (status == GBM_OK)
		return GBM_OUTCOME_OK;
	if (status == GBM_STOPPED)
		return GBM_OUTCOME_ABANDONED;
	strlcpy(call->message, engine.message, sizeof(call->message));
	return status == GBM_NO_MEMORY ? GBM_OUTCOME_NO_MEMORY : GBM_OUTCOME_CORRUPT;
}
