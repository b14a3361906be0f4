/*
 * state.c
 *	  The services' shared state, and the launch of a supervisor on first use.
 */
#include "postgres.h"

#include "compat.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "postmaster/bgworker.h"
#include "service/client/settings.h"
#include "service/client/state.h"
#include "service/client/waits.h"
#include "service/protocol/clock.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

/* Until the server restarts, older sessions may have another release's state under its own name. */
#define SHARED_NAME "gpubitmap services 2"

#define AWAIT_POLL_MS 2

/* Constants, since they are used under a spinlock. */
#define PHRASE(service, rest)                                                                      \
	((service) == GBM_CPU_SERVICE ? "the CPU service " rest : "the GPU service " rest)
#define NO_SLOT "no background worker slot is free for the "

/* After the first refusal a new try is due in a second, and then ever more rarely. */
#define MAX_RELAUNCH_DOUBLINGS 6

typedef struct Shared
{
	/* Copies of what every query asks about. */
	pg_atomic_uint32 ready_generation;
	pg_atomic_uint32 refused;
	pg_atomic_uint32 nthreads;
	pg_atomic_uint32 cache_mb;

	/* Passes only if the supervisor itself has stopped, since it replaces a silent service. */
	pg_atomic_uint64 silent_after_ns;

	pg_atomic_uint64 nsetbacks[GBM_SETBACKS];

	slock_t mutex;
	GbmServiceState state;
	char refusal[GBM_MESSAGE_BYTES]; /* why it was last unavailable, kept while it tries again */
} Shared;

/* In a supervisor. */
static GbmService claimed;

static void
initialize_shared(void *memory)
{
	for (GbmService service = 0; service < GBM_SERVICES; service++)
	{
		Shared *shared = (Shared *) memory + service;

		memset(shared, 0, sizeof(*shared));
		pg_atomic_init_u32(&shared->ready_generation, 0);
		pg_atomic_init_u32(&shared->refused, false);
		pg_atomic_init_u32(&shared->nthreads, 0);
		pg_atomic_init_u32(&shared->cache_mb, 0);
		pg_atomic_init_u64(&shared->silent_after_ns, 0);
		for (int i = 0; i < GBM_SETBACKS; i++)
			pg_atomic_init_u64(&shared->nsetbacks[i], 0);
		SpinLockInit(&shared->mutex);
		snprintf(shared->state.reason, GBM_MESSAGE_BYTES, "the %s has not been started",
		         gbm_service_name(service));
	}
}

static Shared *
get_shared(GbmService service)
{
	static Shared *shared;

	if (unlikely(shared == NULL))
		shared =
			gbm_attach_shared_memory(SHARED_NAME, GBM_SERVICES * sizeof(Shared), initialize_shared);
	return &shared[service];
}

static GbmServiceState *
lock_state(GbmService service)
{
	Shared *shared = get_shared(service);

	SpinLockAcquire(&shared->mutex);
	return &shared->state;
}

static void
unlock_state(GbmService service)
{
	Shared *shared = get_shared(service);

	SpinLockRelease(&shared->mutex);
}

static void
describe(GbmServiceState *state, GbmPhase phase, const char *reason, const char *hint)
{
	state->phase = phase;
	strlcpy(state->reason, reason, sizeof(state->reason));
	strlcpy(state->hint, hint, sizeof(state->hint));
}

/* The lock is held. */
static void
enter_phase(GbmService service, GbmPhase phase, const char *reason, const char *hint)
{
	Shared *shared = get_shared(service);

	describe(&shared->state, phase, reason, hint);
	pg_atomic_write_u32(&shared->ready_generation,
	                    phase == GBM_PHASE_READY ? shared->state.generation : 0);
	if (phase == GBM_PHASE_UNAVAILABLE)
		strlcpy(shared->refusal, reason, sizeof(shared->refusal));
	if (phase == GBM_PHASE_READY || phase == GBM_PHASE_UNAVAILABLE)
		pg_atomic_write_u32(&shared->refused, phase == GBM_PHASE_UNAVAILABLE);
}

static bool
workers_can_run(void)
{
	return IsUnderPostmaster && !IsBinaryUpgrade;
}

uint32
gbm_service_generation(GbmService service)
{
	Shared *shared = get_shared(service);
	uint32 generation = pg_atomic_read_u32(&shared->ready_generation);

	pg_read_barrier();
	return gbm_clock_ns() < pg_atomic_read_u64(&shared->silent_after_ns) ? generation : 0;
}

bool
gbm_service_was_refused(GbmService service)
{
	return !workers_can_run() || pg_atomic_read_u32(&get_shared(service)->refused);
}

GbmCpuCapacity
gbm_service_cpu_capacity(void)
{
	Shared *shared = get_shared(GBM_CPU_SERVICE);

	return (GbmCpuCapacity){pg_atomic_read_u32(&shared->nthreads),
	                        pg_atomic_read_u32(&shared->cache_mb)};
}

void
gbm_service_count_setback(GbmService service, GbmSetback setback)
{
	pg_atomic_fetch_add_u64(&get_shared(service)->nsetbacks[setback], 1);
}

uint64
gbm_service_setbacks(GbmService service, GbmSetback setback)
{
	return pg_atomic_read_u64(&get_shared(service)->nsetbacks[setback]);
}

const char *
gbm_service_obstacle(void)
{
	static char refusal[GBM_MESSAGE_BYTES];

	if (!GBM_SERVICE_HAS_CUDA && !gbm_service_simulates)
		return GBM_NO_CUDA_REASON;
	if (!pg_atomic_read_u32(&get_shared(GBM_GPU_SERVICE)->refused))
		return NULL;
	lock_state(GBM_GPU_SERVICE);
	strlcpy(refusal, get_shared(GBM_GPU_SERVICE)->refusal, sizeof(refusal));
	unlock_state(GBM_GPU_SERVICE);
	return refusal;
}

void
gbm_service_state(GbmService service, GbmServiceState *state)
{
	*state = *lock_state(service);
	unlock_state(service);

	if (!workers_can_run())
		describe(state, GBM_PHASE_UNAVAILABLE,
		         PHRASE(service, "does not run in single-user or binary upgrade mode"), "");
	else if (state->phase == GBM_PHASE_READY &&
	         gbm_service_generation(service) != state->generation)
		describe(state, GBM_PHASE_STARTING, PHRASE(service, "is not responding"), "");
}

static bool
register_supervisor(GbmService service)
{
	BackgroundWorker worker = {.bgw_name = "gpubitmap supervisor",
	                           .bgw_type = "gpubitmap supervisor",
	                           .bgw_flags =
	                               BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
	                           .bgw_start_time = BgWorkerStart_ConsistentState,
	                           .bgw_restart_time = BGW_NEVER_RESTART,
	                           .bgw_library_name = "gpubitmap",
	                           .bgw_function_name = "gbm_supervisor_main",
	                           .bgw_main_arg = Int32GetDatum(service)};

	if (service == GBM_CPU_SERVICE)
		strlcat(worker.bgw_name, " of CPU threads", sizeof(worker.bgw_name));
	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

void
gbm_service_launch(GbmService service)
{
	if (!workers_can_run())
		return;

	uint64 now_ns = gbm_clock_ns();
	TimestampTz now = GetCurrentTimestamp();
	GbmServiceState *state = lock_state(service);
	bool reloaded = state->phase == GBM_PHASE_UNAVAILABLE && state->launched_at < PgReloadTime &&
	                PgReloadTime <= now;
	bool due = state->supervisor_pid == 0 && (now_ns >= state->relaunch_ns || reloaded);

	if (due)
	{
		/* If the postmaster cannot fork, nobody hears of it, and only this time runs out. */
		state->relaunch_ns = now_ns + gbm_service_timeout_ms * GBM_NS_PER_MS;
		state->launched_at = now;
		enter_phase(service, GBM_PHASE_STARTING, PHRASE(service, "is starting"), "");
	}
	unlock_state(service);
	if (!due || register_supervisor(service))
		return;

	state = lock_state(service);
	if (state->supervisor_pid == 0)
	{
		state->relaunch_ns = 0;
		enter_phase(service, GBM_PHASE_UNAVAILABLE,
		            service == GBM_CPU_SERVICE ? NO_SLOT "CPU service" : NO_SLOT "GPU service",
		            "Raise max_worker_processes.");
	}
	unlock_state(service);
}

uint32
gbm_service_await(GbmService service, uint64 end_ns, GbmServiceState *state)
{
	for (;;)
	{
		gbm_service_launch(service);
		gbm_service_state(service, state);
		if (state->phase == GBM_PHASE_READY)
			return state->generation;
		if (state->phase == GBM_PHASE_UNAVAILABLE || gbm_clock_ns() >= end_ns)
			return 0;
		gbm_wait_briefly(GBM_WAIT_SERVICE_START, AWAIT_POLL_MS);
	}
}

bool
gbm_state_claim(GbmService service)
{
	GbmServiceState *state = lock_state(service);
	bool vacant = state->supervisor_pid == 0;

	if (vacant)
		state->supervisor_pid = MyProcPid;
	unlock_state(service);
	claimed = service;
	return vacant;
}

void
gbm_state_set_starting(const char *failure)
{
	char reason[GBM_MESSAGE_BYTES];

	if (failure != NULL)
		snprintf(reason, sizeof(reason), "%s: %s", PHRASE(claimed, "is restarting"), failure);
	else
		strlcpy(reason, PHRASE(claimed, "is starting"), sizeof(reason));

	GbmServiceState *state = lock_state(claimed);

	if (failure != NULL)
	{
		state->nfailures++;
		strlcpy(state->last_failure, failure, sizeof(state->last_failure));
	}
	state->service_pid = 0;
	enter_phase(claimed, GBM_PHASE_STARTING, reason, "");
	unlock_state(claimed);
}

void
gbm_state_set_service_pid(int pid)
{
	lock_state(claimed)->service_pid = pid;
	unlock_state(claimed);
}

void
gbm_state_set_ready(void)
{
	GbmServiceState *state = lock_state(claimed);

	state->generation = Max(state->generation + 1, 1);
	state->nrefusals = 0;
	enter_phase(claimed, GBM_PHASE_READY, "", "");
	unlock_state(claimed);
}

void
gbm_state_note_heartbeat(GbmCpuCapacity capacity)
{
	Shared *shared = get_shared(claimed);

	pg_atomic_write_u32(&shared->nthreads, capacity.nthreads);
	pg_atomic_write_u32(&shared->cache_mb, capacity.cache_mb);
	pg_atomic_write_u64(&shared->silent_after_ns,
	                    gbm_clock_ns() + 2 * GBM_NS_PER_MS * gbm_service_timeout_ms);
}

void
gbm_state_resign(const char *reason, const char *hint)
{
	uint64 now_ns = gbm_clock_ns();
	GbmServiceState *state = lock_state(claimed);

	if (state->supervisor_pid == MyProcPid)
	{
		state->supervisor_pid = state->service_pid = 0;
		state->relaunch_ns = 0;
		if (reason == NULL)
			enter_phase(claimed, GBM_PHASE_IDLE, PHRASE(claimed, "has been stopped"), "");
		else
		{
			state->relaunch_ns =
				now_ns + (GBM_NS_PER_S << Min(state->nrefusals, MAX_RELAUNCH_DOUBLINGS));
			state->nrefusals++;
			enter_phase(claimed, GBM_PHASE_UNAVAILABLE, reason, hint);
		}
	}
	unlock_state(claimed);
}
