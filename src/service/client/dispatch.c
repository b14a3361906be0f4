/*
 * dispatch.c
 *	  Chooses between the service and the backend, falls back or tries again, and raises the errors.
 */
#include "postgres.h"

#include "service/client/call.h"
#include "service/client/dispatch.h"
#include "service/client/settings.h"
#include "service/client/state.h"
#include "service/client/waits.h"
#include "service/protocol/clock.h"
#include "storage/page.h"
#include "utils/rel.h"

/* The CPU engine gets through less than this in about the time of a round trip with a launch. */
#define MIN_GPU_EVALUATE_BYTES (256 * 1024)
#define MIN_GPU_BUILD_ENTRIES 65536

/* A call that must not fall back is given to this many services, in case it is what breaks them. */
#define MAX_SERVICES_LOST 3
#define RECONNECT_PAUSE_MS 5

/* Such a call waits for each service for this many times gpubitmap.service_timeout. */
#define TIMEOUTS_TO_WAIT 6

#define UPKEEP_PATIENCE_NS (100 * GBM_NS_PER_MS)

#define NO_DEADLINE PG_UINT64_MAX
#define USE_AUTO_HINT "Set gpubitmap.device to auto to fall back to the CPU."

static char latest_cpu_reason[GBM_MESSAGE_BYTES];

static void
raise_gpu_error(const GbmCall *call, int sqlstate, const char *reason, const char *hint)
{
	if (hint[0] == '\0' && call->type != GBM_CALL_PREWARM)
		hint = USE_AUTO_HINT;
	ereport(ERROR, errcode(sqlstate),
	        errmsg("could not use the GPU for index \"%s\": %s",
	               RelationGetRelationName(call->caller->index), reason),
	        hint[0] != '\0' ? errhint("%s", hint) : 0);
}

/* Raises the errors that no other engine would avoid.  False if the call failed without one. */
static bool
conclude(const GbmCall *call, GbmOutcome outcome)
{
	if (outcome == GBM_OUTCOME_CORRUPT && !call->caller->has_other_tables)
		gbm_corrupted(call->caller->index, "The engine reports: %s.", call->message);
	return outcome == GBM_OUTCOME_OK;
}

static bool
run_here(GbmCall *call, const char *reason)
{
	strlcpy(latest_cpu_reason, reason, sizeof(latest_cpu_reason));
	if (call->caller->usage != NULL)
		strlcpy(call->caller->usage->cpu_reason, reason, GBM_MESSAGE_BYTES);

	GbmOutcome outcome = gbm_call_run_here(call);

	if (outcome == GBM_OUTCOME_NO_MEMORY)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
		        errdetail("Failed while working on the bitmaps of index \"%s\".",
		                  RelationGetRelationName(call->caller->index)));
	return conclude(call, outcome);
}

/* A lasting obstacle tells the user more than a reason that would hold only for this call. */
static bool
run_here_for_now(GbmCall *call, const char *reason)
{
	const char *obstacle = gbm_service_obstacle();

	return run_here(call, obstacle != NULL ? obstacle : reason);
}

static bool
run_on_service_or_here(GbmCall *call)
{
	uint32 generation = gbm_service_generation();
	GbmServiceState state;

	if (generation == 0)
	{
		gbm_service_launch();
		gbm_service_state(&state);
		if (state.phase != GBM_PHASE_READY)
			return run_here_for_now(call, state.reason);
		generation = state.generation;
	}

	GbmOutcome outcome = gbm_call_run_on_service(call, generation, NO_DEADLINE);

	if (outcome == GBM_OUTCOME_OK || outcome == GBM_OUTCOME_ABANDONED ||
	    outcome == GBM_OUTCOME_CORRUPT)
		return conclude(call, outcome);
	return run_here(call, call->message);
}

static uint64
start_deadline_ns(void)
{
	return gbm_clock_ns() + TIMEOUTS_TO_WAIT * GBM_NS_PER_MS * gbm_service_timeout_ms;
}

static uint32
await_service(const GbmCall *call, uint64 end_ns)
{
	GbmServiceState state;
	uint32 generation = gbm_service_generation();

	if (generation == 0)
		generation = gbm_service_await(end_ns, &state);
	if (generation == 0)
		raise_gpu_error(call, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		                state.phase == GBM_PHASE_UNAVAILABLE
		                    ? state.reason
		                    : psprintf("timed out while %s", state.reason),
		                state.hint);
	return generation;
}

/* A dying service can still look ready for a moment, so losses are counted by generation. */
static GbmOutcome
run_until_not_lost(GbmCall *call)
{
	uint64 end_ns = start_deadline_ns();
	uint32 lost_generation = 0;
	char first_message[GBM_MESSAGE_BYTES];

	for (int nlost = 0;;)
	{
		uint32 generation = await_service(call, end_ns);
		GbmOutcome outcome = gbm_call_run_on_service(call, generation, NO_DEADLINE);

		if (outcome != GBM_OUTCOME_LOST)
			return outcome;
		if (generation != lost_generation)
		{
			nlost++;
			lost_generation = generation;
			end_ns = start_deadline_ns();
			strlcpy(first_message, call->message, sizeof(first_message));
		}
		if (nlost == MAX_SERVICES_LOST || gbm_clock_ns() >= end_ns)
			raise_gpu_error(call, ERRCODE_SYSTEM_ERROR, first_message, "");
		gbm_wait_briefly(GBM_WAIT_SERVICE_START, RECONNECT_PAUSE_MS);
	}
}

static bool
run_on_service(GbmCall *call)
{
	call->cpu_bytes = GBM_NO_ALTERNATIVE;

	GbmOutcome outcome = run_until_not_lost(call);

	if (outcome == GBM_OUTCOME_NO_MEMORY)
		raise_gpu_error(call, ERRCODE_OUT_OF_MEMORY, call->message,
		                "Free memory on the server's machine, or raise its limit for the server.");
	if (outcome == GBM_OUTCOME_CARD_FULL)
		raise_gpu_error(call, ERRCODE_OUT_OF_MEMORY, call->message,
		                "See with nvidia-smi whether other programs have filled the card.");
	if (outcome == GBM_OUTCOME_TOO_LARGE)
		raise_gpu_error(call, ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, call->message,
		                "Raise gpubitmap.gpu_memory_limit.");
	if (outcome == GBM_OUTCOME_REJECTED)
	{
		/* A request is made of numbers from the index's pages, so they may be at fault. */
		if (call->type != GBM_CALL_EVALUATE || gbm_request_check(call->request) == NULL)
			raise_gpu_error(call, ERRCODE_SYSTEM_ERROR, call->message, "");
		outcome = GBM_OUTCOME_CORRUPT;
	}
	return conclude(call, outcome);
}

static bool
run(GbmCall *call, bool is_small)
{
	latest_cpu_reason[0] = '\0';
	if (call->caller->usage != NULL)
		call->caller->usage->ncalls++;
	if (gbm_device_setting == GBM_DEVICE_CPU)
		return run_here(call, "gpubitmap.device is cpu");
	if (gbm_device_setting == GBM_DEVICE_GPU && call->caller->fallback == GBM_FALLBACK_AS_SET)
		return run_on_service(call);
	if (is_small)
		return run_here_for_now(call, "the work is too small for the GPU");
	return run_on_service_or_here(call);
}

void
gbm_dispatch_rank(GbmCaller *caller, const GbmValues *values, GbmRanking *ranking)
{
	GbmCall call = {.type = GBM_CALL_RANK, .caller = caller, .values = values, .ranking = ranking};

	(void) run(&call, values->count < MIN_GPU_BUILD_ENTRIES);
}

void
gbm_dispatch_encode(GbmCaller *caller, const GbmCodes *codes)
{
	GbmCall call = {.type = GBM_CALL_ENCODE, .caller = caller, .codes = codes};

	(void) run(&call, codes->nentries < MIN_GPU_BUILD_ENTRIES);
}

bool
gbm_dispatch_evaluate(GbmCaller *caller, const GbmRequest *request, uint64 cpu_bytes,
                      GbmResult *result)
{
	GbmCall call = {.type = GBM_CALL_EVALUATE,
	                .caller = caller,
	                .request = request,
	                .result = result,
	                .cpu_bytes = cpu_bytes};

	return run(&call, cpu_bytes < MIN_GPU_EVALUATE_BYTES);
}

bool
gbm_dispatch_prewarm(GbmCaller *caller, const GbmBlobInfo *blobs, uint32 nblobs)
{
	GbmRequest request = {.header.nblobs = nblobs, .blobs = blobs};
	GbmCall call = {.type = GBM_CALL_PREWARM, .caller = caller, .request = &request};

	return run_on_service(&call);
}

static bool
try_upkeep(GbmCall call, const GbmBlobInfo *blobs, uint32 nblobs)
{
	GbmRequest request = {.header.nblobs = nblobs, .blobs = blobs};
	uint32 generation = gbm_service_generation();
	uint64 end_ns = gbm_clock_ns() + UPKEEP_PATIENCE_NS;

	call.request = &request;
	return nblobs == 0 || (generation != 0 &&
	                       gbm_call_run_on_service(&call, generation, end_ns) == GBM_OUTCOME_OK);
}

bool
gbm_dispatch_is_served(void)
{
	return gbm_service_generation() != 0;
}

bool
gbm_dispatch_survey(GbmCaller *caller, const GbmBlobInfo *blobs, uint32 nblobs, bool *absent)
{
	return try_upkeep((GbmCall){.type = GBM_CALL_SURVEY, .caller = caller, .absent = absent}, blobs,
	                  nblobs);
}

bool
gbm_dispatch_offer(GbmCaller *caller, const GbmBlobInfo *blobs, uint32 nblobs)
{
	return try_upkeep((GbmCall){.type = GBM_CALL_PREWARM, .caller = caller}, blobs, nblobs);
}

bool
gbm_dispatch_discard(GbmCaller *caller, const GbmBlobInfo *blobs, uint32 nblobs)
{
	return try_upkeep((GbmCall){.type = GBM_CALL_DISCARD, .caller = caller}, blobs, nblobs);
}

void
gbm_dispatch_prepare(void)
{
	if (gbm_device_setting != GBM_DEVICE_CPU && gbm_service_generation() == 0)
		gbm_service_launch();
}

/* A service that nobody has tried to start counts as there, or no plan would ever ask for it. */
bool
gbm_dispatch_expects_gpu(void)
{
	return gbm_device_setting == GBM_DEVICE_GPU ||
	       (gbm_device_setting == GBM_DEVICE_AUTO && !gbm_service_was_refused());
}

const char *
gbm_dispatch_cpu_reason(void)
{
	return latest_cpu_reason;
}
