/*
 * state.c
 *	  The service's shared state, and the launch of its supervisor on first use.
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

#define AWAIT_POLL_MS 2

/* After the first refusal a new try is due in a second, and then ever more rarely. */
#define MAX_RELAUNCH_DOUBLINGS 6

typedef struct Shared
{
	/* Copies of what every query asks about. */
	pg_atomic_uint32 ready_generation;
	pg_atomic_uint32 refused;

	/* Passes only if the supervisor itself has stopped, since it replaces a silent service. */
	pg_atomic_uint64 silent_after_ns;

	slock_t mutex;
	GbmServiceState state;
	char refusal[GBM_MESSAGE_BYTES]; /* why it was last unavailable, kept while it tries again */
} Shared;

static void
initialize_shared(void *memory)
{
	Shared *shared = memory;

	memset(shared, 0, sizeof(*shared));
	pg_atomic_init_u32(&shared->ready_generation, 0);
	pg_atomic_init_u32(&shared->refused, false);
	pg_atomic_init_u64(&shared->silent_after_ns, 0);
	SpinLockInit(&shared->mutex);
	strlcpy(shared->state.reason, "the GPU service has not been started", GBM_MESSAGE_BYTES);
}

static Shared *
get_shared(void)
{
	static Shared *shared;

	if (unlikely(shared == NULL))
		shared = gbm_attach_shared_memory("gpubitmap service", sizeof(Shared), initialize_shared);
	return shared;
}

static GbmServiceState *
lock_state(void)
{
	Shared *shared = get_shared();

	SpinLockAcquire(&shared->mutex);
	return &shared->state;
}

static void
unlock_state(void)
{
	Shared *shared = get_shared();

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
enter_phase(GbmPhase phase, const char *reason, const char *hint)
{
	Shared *shared = get_shared();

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
gbm_service_generation(void)
{
	Shared *shared = get_shared();
	uint32 generation = pg_atomic_read_u32(&shared->ready_generation);

	pg_read_barrier();
	return gbm_clock_ns() < pg_atomic_read_u64(&shared->silent_after_ns) ? generation : 0;
}

bool
gbm_service_was_refused(void)
{
	return !workers_can_run() || pg_atomic_read_u32(&get_shared()->refused);
}

const char *
gbm_service_obstacle(void)
{
	static char refusal[GBM_MESSAGE_BYTES];

	if (!GBM_SERVICE_HAS_CUDA && !gbm_service_simulates)
		return GBM_NO_CUDA_REASON;
	if (!pg_atomic_read_u32(&get_shared()->refused))
		return NULL;
	lock_state();
	strlcpy(refusal, get_shared()->refusal, sizeof(refusal));
	unlock_state();
	return refusal;
}

void
gbm_service_state(GbmServiceState *state)
{
	*state = *lock_state();
	unlock_state();

	if (!workers_can_run())
		describe(state, GBM_PHASE_UNAVAILABLE,
		         "the GPU service does not run in single-user or binary upgrade mode", "");
	else if (state->phase == GBM_PHASE_READY && gbm_service_generation() != state->generation)
		describe(state, GBM_PHASE_STARTING, "the GPU service is not responding", "");
}

static bool
register_supervisor(void)
{
	BackgroundWorker worker = {.bgw_name = "gpubitmap supervisor",
	                           .bgw_type = "gpubitmap supervisor",
	                           .bgw_flags =
	                               BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
	                           .bgw_start_time = BgWorkerStart_ConsistentState,
	                           .bgw_restart_time = BGW_NEVER_RESTART,
	                           .bgw_library_name = "gpubitmap",
	                           .bgw_function_name = "gbm_supervisor_main"};

	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

void
gbm_service_launch(void)
{
	if (!workers_can_run())
		return;

	uint64 now_ns = gbm_clock_ns();
	TimestampTz now = GetCurrentTimestamp();
	GbmServiceState *state = lock_state();
	bool reloaded = state->phase == GBM_PHASE_UNAVAILABLE && state->launched_at < PgReloadTime &&
	                PgReloadTime <= now;
	bool due = state->supervisor_pid == 0 && (now_ns >= state->relaunch_ns || reloaded);

	if (due)
	{
		/* If the postmaster cannot fork, nobody hears of it, and only this time runs out. */
		state->relaunch_ns = now_ns + gbm_service_timeout_ms * GBM_NS_PER_MS;
		state->launched_at = now;
		enter_phase(GBM_PHASE_STARTING, "the GPU service is starting", "");
	}
	unlock_state();
	if (!due || register_supervisor())
		return;

	state = lock_state();
	if (state->supervisor_pid == 0)
	{
		state->relaunch_ns = 0;
		enter_phase(GBM_PHASE_UNAVAILABLE, "no background worker slot is free for the GPU service",
		            "Raise max_worker_processes.");
	}
	unlock_state();
}

uint32
gbm_service_await(uint64 end_ns, GbmServiceState *state)
{
	for (;;)
	{
		gbm_service_launch();
		gbm_service_state(state);
		if (state->phase == GBM_PHASE_READY)
			return state->generation;
		if (state->phase == GBM_PHASE_UNAVAILABLE || gbm_clock_ns() >= end_ns)
			return 0;
		gbm_wait_briefly(GBM_WAIT_SERVICE_START, AWAIT_POLL_MS);
	}
}

bool
gbm_state_claim(void)
{
	GbmServiceState *state = lock_state();
	bool vacant = state->supervisor_pid == 0;

	if (vacant)
		state->supervisor_pid = MyProcPid;
	unlock_state();
	return vacant;
}

void
gbm_state_set_starting(const char *failure)
{
	char reason[GBM_MESSAGE_BYTES] = "the GPU service is starting";

	if (failure != NULL)
		snprintf(reason, sizeof(reason), "the GPU service is restarting: %s", failure);

	GbmServiceState *state = lock_state();

	if (failure != NULL)
	{
		state->nfailures++;
		strlcpy(state->last_failure, failure, sizeof(state->last_failure));
	}
	state->service_pid = 0;
	enter_phase(GBM_PHASE_STARTING, reason, "");
	unlock_state();
}

void
gbm_state_set_service_pid(int pid)
{
	lock_state()->service_pid = pid;
	unlock_state();
}

void
gbm_state_set_ready(void)
{
	gbm_state_note_heartbeat();

	GbmServiceState *state = lock_state();

	state->generation = Max(state->generation + 1, 1);
	state->nrefusals = 0;
	enter_phase(GBM_PHASE_READY, "", "");
	unlock_state();
}

void
gbm_state_note_heartbeat(void)
{
	pg_atomic_write_u64(&get_shared()->silent_after_ns,
	                    gbm_clock_ns() + 2 * GBM_NS_PER_MS * gbm_service_timeout_ms);
}

void
gbm_state_resign(const char *reason, const char *hint)
{
	uint64 now_ns = gbm_clock_ns();
	GbmServiceState *state = lock_state();

	if (state->supervisor_pid == MyProcPid)
	{
		state->supervisor_pid = state->service_pid = 0;
		state->relaunch_ns = 0;
		if (reason == NULL)
			enter_phase(GBM_PHASE_IDLE, "the GPU service has been stopped", "");
		else
		{
			state->relaunch_ns =
				now_ns + (GBM_NS_PER_S << Min(state->nrefusals, MAX_RELAUNCH_DOUBLINGS));
			state->nrefusals++;
			enter_phase(GBM_PHASE_UNAVAILABLE, reason, hint);
		}
	}
	unlock_state();
}
