/*
 * dispatch.c
 *	  Chooses a service or the backend, falls back or tries again, and raises the errors.
 */
#include "postgres.h"

#include "service/client/bulk.h"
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

/* A call that is just large enough for the CPU service is worth waking so many of its threads. */
#define THREADS_AT_THRESHOLD 4

/* A call that must not fall back is given to this many services, in case it is what breaks them. */
#define MAX_SERVICES_LOST 3
#define RECONNECT_PAUSE_MS 5

/* Such a call waits for each service for this many times gpubitmap.service_timeout. */
#define TIMEOUTS_TO_WAIT 6

/* A GPU gets through a portion so fast that a wrong guess of their number costs little. */
#define GUESSED_GPU_LIMIT_BYTES (UINT64CONST(16) << 30)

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
	        errmsg("could not use the %s for index \"%s\": %s",
	               call->service == GBM_CPU_SERVICE ? "CPU service" : "GPU",
	               RelationGetRelationName(call->caller->index), reason),
	        hint[0] != '\0' ? errhint("%s", hint) : 0);
}

static void
note_cpu_reason(const GbmCall *call, const char *reason)
{
	strlcpy(latest_cpu_reason, reason, sizeof(latest_cpu_reason));
	if (call->caller->usage != NULL)
		strlcpy(call->caller->usage->cpu_reason, reason, GBM_MESSAGE_BYTES);
}

/* Raises the errors that no other engine would avoid.  False if the call failed without one. */
static bool
conclude(const GbmCall *call, GbmOutcome outcome)
{
	if (call->has_spilled)
		note_cpu_reason(call, "the bitmaps in use exceed gpubitmap.gpu_memory_limit");
	if (outcome == GBM_OUTCOME_CORRUPT && !call->caller->has_other_tables)
		gbm_corrupted(call->caller->index, "The engine reports: %s.", call->message);
	return outcome == GBM_OUTCOME_OK;
}

static bool
run_here(GbmCall *call)
{
	if (call->is_for_gpu_only)
		return false;

	GbmOutcome outcome = gbm_call_run_here(call);

	if (outcome == GBM_OUTCOME_NO_MEMORY)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
		        errdetail("Failed while working on the bitmaps of index \"%s\".",
		                  RelationGetRelationName(call->caller->index)));
	return conclude(call, outcome);
}

static GbmSetback
setback_of(GbmOutcome outcome)
{
	switch (outcome)
	{
		case GBM_OUTCOME_OK:
		case GBM_OUTCOME_ABANDONED:
		case GBM_OUTCOME_CORRUPT:
			return GBM_SETBACK_NONE;
		case GBM_OUTCOME_DECLINED:
			return GBM_SETBACK_NOT_RESIDENT;
		case GBM_OUTCOME_TOO_LARGE:
			return GBM_SETBACK_TOO_LARGE;
		case GBM_OUTCOME_NO_MEMORY:
		case GBM_OUTCOME_CARD_FULL:
			return GBM_SETBACK_NO_MEMORY;
		default:
			return GBM_SETBACK_FAILED;
	}
}

/* Starts the service if need be, but does not wait for it.  A setback leaves call->message. */
static GbmSetback
try_service(GbmCall *call, GbmService service, GbmOutcome *outcome)
{
	uint32 generation = gbm_service_generation(service);
	GbmSetback setback = GBM_SETBACK_NOT_READY;

	if (generation == 0)
	{
		GbmServiceState state;

		gbm_service_launch(service);
		gbm_service_state(service, &state);
		strlcpy(call->message, state.reason, sizeof(call->message));
		generation = state.phase == GBM_PHASE_READY ? state.generation : 0;
	}
	if (generation != 0)
	{
		call->service = service;
		*outcome = gbm_call_run_on_service(call, generation, NO_DEADLINE);
		setback = setback_of(*outcome);
	}
	if (setback != GBM_SETBACK_NONE)
		gbm_service_count_setback(service, setback);
	return setback;
}

/* For a call that no GPU will serve, now or later. */
static bool
run_on_threads_or_here(GbmCall *call, const char *reason)
{
	GbmOutcome outcome = GBM_OUTCOME_OK;

	note_cpu_reason(call, reason);
	if (call->nthreads == 0)
		return run_here(call);

	GbmSetback setback = try_service(call, GBM_CPU_SERVICE, &outcome);

	if (setback == GBM_SETBACK_NONE)
		return conclude(call, outcome);
	if (call->caller->usage != NULL)
		call->caller->usage->threads_setback = setback;
	return run_here(call);
}

/* A lasting obstacle tells the user more than a reason that would hold only for this call. */
static bool
run_without_gpu(GbmCall *call, const char *reason)
{
	const char *obstacle = gbm_service_obstacle();

	if (obstacle != NULL)
		return run_on_threads_or_here(call, obstacle);
	note_cpu_reason(call, reason);
	return run_here(call);
}

static bool
run_on_gpu_or_cpu(GbmCall *call)
{
	GbmOutcome outcome = GBM_OUTCOME_OK;
	GbmSetback setback = try_service(call, GBM_GPU_SERVICE, &outcome);

	if (setback == GBM_SETBACK_NONE)
		return conclude(call, outcome);
	if (setback == GBM_SETBACK_NOT_READY)
		return run_without_gpu(call, call->message);
	note_cpu_reason(call, call->message);
	return run_here(call);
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
	uint32 generation = gbm_service_generation(call->service);

	if (generation == 0)
		generation = gbm_service_await(call->service, end_ns, &state);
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
	if (call->request != NULL && gbm_service_generation(call->service) == 0)
	{
		gbm_service_launch(call->service);
		if (!gbm_bulk_read_ahead(call))
			return false;
	}

	GbmOutcome outcome = run_until_not_lost(call);

	if (outcome == GBM_OUTCOME_NO_MEMORY)
		raise_gpu_error(call, ERRCODE_OUT_OF_MEMORY, call->message,
		                "Free memory on the server's machine, or raise its limit for the server.");
	if (outcome == GBM_OUTCOME_CARD_FULL)
		raise_gpu_error(call, ERRCODE_OUT_OF_MEMORY, call->message,
		                "See with nvidia-smi whether other programs have filled the card.");
	if (outcome == GBM_OUTCOME_TOO_LARGE)
		raise_gpu_error(call, ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, call->message,
		                call->service == GBM_CPU_SERVICE ? "Raise gpubitmap.cpu_memory_limit."
		                                                 : "Raise gpubitmap.gpu_memory_limit.");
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
		return run_on_threads_or_here(call, "gpubitmap.device is cpu");
	if (gbm_device_setting == GBM_DEVICE_GPU && call->caller->fallback == GBM_FALLBACK_AS_SET)
		return run_on_service(call);
	if (is_small)
		return run_without_gpu(call, "the work is too small for the GPU");
	return run_on_gpu_or_cpu(call);
}

void
gbm_dispatch_rank(GbmCaller *caller, const GbmValues *values, GbmRanking *ranking)
{
	GbmCall call = {.type = GBM_CALL_RANK, .caller = caller, .values = values, .ranking = ranking};

	(void) run(&call, values->count < MIN_GPU_BUILD_ENTRIES);
}

bool
gbm_dispatch_encode_on_gpu(GbmCaller *caller, const GbmCodes *codes)
{
	GbmCall call = {
		.type = GBM_CALL_ENCODE, .caller = caller, .codes = codes, .is_for_gpu_only = true};

	return run(&call, codes->nentries < MIN_GPU_BUILD_ENTRIES);
}

void
gbm_dispatch_encode_here(GbmCaller *caller, const GbmCodes *codes)
{
	(void) run_here(&(GbmCall){.type = GBM_CALL_ENCODE, .caller = caller, .codes = codes});
}

static uint32
threads_worth_asking(double cpu_bytes)
{
	double nthresholds = (cpu_bytes + 1) / (gbm_threads_threshold_kb * 1024.0 + 1);

	return nthresholds < 1 ? 0
	                       : (uint32) Min(nthresholds * THREADS_AT_THRESHOLD, gbm_query_threads);
}

bool
gbm_dispatch_evaluate(GbmCaller *caller, const GbmRequest *request, uint64 cpu_bytes,
                      GbmResult *result)
{
	GbmCall call = {.type = GBM_CALL_EVALUATE,
	                .caller = caller,
	                .request = request,
	                .result = result,
	                .cpu_bytes = cpu_bytes,
	                .nthreads = threads_worth_asking((double) cpu_bytes)};

	return run(&call, cpu_bytes < MIN_GPU_EVALUATE_BYTES);
}

static bool
prewarm_on(GbmService service, GbmCaller *caller, const GbmRequest *request)
{
	return run_on_service(&(GbmCall){
		.type = GBM_CALL_PREWARM, .service = service, .caller = caller, .request = request});
}

/* Only a try to start tells whether there is a GPU. */
bool
gbm_dispatch_prewarm(GbmCaller *caller, const GbmBlobInfo *blobs, uint32 nblobs)
{
	GbmRequest request = {.header.nblobs = nblobs, .blobs = blobs};
	GbmServiceState state;

	if (gbm_query_threads == 0 || gbm_device_setting == GBM_DEVICE_GPU)
		return prewarm_on(GBM_GPU_SERVICE, caller, &request);

	bool has_gpu = gbm_service_await(GBM_GPU_SERVICE, start_deadline_ns(), &state) != 0 ||
	               state.phase != GBM_PHASE_UNAVAILABLE;

	if (has_gpu && !prewarm_on(GBM_GPU_SERVICE, caller, &request))
		return false;
	return (has_gpu && gbm_device_setting != GBM_DEVICE_CPU) ||
	       prewarm_on(GBM_CPU_SERVICE, caller, &request);
}

/* With both running, the CPU service's cache is left to queries. */
static GbmService
service_for_upkeep(void)
{
	return gbm_service_generation(GBM_GPU_SERVICE) != 0 ? GBM_GPU_SERVICE : GBM_CPU_SERVICE;
}

static bool
try_upkeep(GbmCall call, const GbmBlobInfo *blobs, uint32 nblobs)
{
	GbmRequest request = {.header.nblobs = nblobs, .blobs = blobs};
	GbmService service = service_for_upkeep();
	uint32 generation = gbm_service_generation(service);
	uint64 end_ns = gbm_clock_ns() + UPKEEP_PATIENCE_NS;

	call.service = service;
	call.request = &request;
	return nblobs == 0 || (generation != 0 &&
	                       gbm_call_run_on_service(&call, generation, end_ns) == GBM_OUTCOME_OK);
}

bool
gbm_dispatch_is_served(void)
{
	return gbm_service_generation(service_for_upkeep()) != 0;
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
	if (gbm_device_setting != GBM_DEVICE_CPU && gbm_service_generation(GBM_GPU_SERVICE) == 0)
		gbm_service_launch(GBM_GPU_SERVICE);
}

/* A service that nobody has tried to start counts as there, or no plan would ever ask for it. */
bool
gbm_dispatch_expects_gpu(void)
{
	return gbm_device_setting == GBM_DEVICE_GPU ||
	       (gbm_device_setting == GBM_DEVICE_AUTO && !gbm_service_was_refused(GBM_GPU_SERVICE));
}

int
gbm_dispatch_expected_threads(double cpu_bytes, double resident_bytes)
{
	uint32 nthreads = threads_worth_asking(cpu_bytes);

	if (nthreads == 0 || gbm_dispatch_expects_gpu() || gbm_service_was_refused(GBM_CPU_SERVICE))
		return 0;

	GbmCpuCapacity capacity = gbm_service_cpu_capacity();

	/* Until it has started, parallel workers are the way to use the cores. */
	if (capacity.nthreads == 0)
		gbm_service_launch(GBM_CPU_SERVICE);
	return resident_bytes > capacity.cache_mb * 1048576.0 ? 0
	                                                      : (int) Min(nthreads, capacity.nthreads);
}

uint64
gbm_dispatch_tally_bytes(void)
{
	if (gbm_dispatch_expects_gpu())
		return GUESSED_GPU_LIMIT_BYTES / GBM_TALLY_SHARE;
	if (gbm_dispatch_expected_threads(gbm_threads_threshold_kb * 1024.0, 0) > 0)
		return ((uint64) gbm_service_cpu_capacity().cache_mb << 20) / GBM_TALLY_SHARE;
	return gbm_local_tally_bytes();
}

const char *
gbm_dispatch_threads_reason(GbmSetback setback)
{
	static const char *const phrases[GBM_SETBACKS] = {
		[GBM_SETBACK_NOT_READY] = "the CPU service is not ready",
		[GBM_SETBACK_NOT_RESIDENT] = "the bitmaps are not in the CPU service's memory yet",
		[GBM_SETBACK_TOO_LARGE] = "the bitmaps exceed gpubitmap.cpu_memory_limit",
		[GBM_SETBACK_NO_MEMORY] = "the CPU service is out of memory",
		[GBM_SETBACK_FAILED] = "the CPU service failed"};

	return phrases[setback];
}

const char *
gbm_dispatch_cpu_reason(void)
{
	return latest_cpu_reason;
}
