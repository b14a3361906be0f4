/*
 * supervisor.c
 *	  The background worker that keeps a service running, and that itself never touches CUDA.
 *
 * It replaces a service that dies, fails or falls silent.  When no card can be used it records why
 * and exits, which frees its worker slot until a backend asks again.
 */
#include "postgres.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "compat.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "service/client/process.h"
#include "service/client/settings.h"
#include "service/client/state.h"
#include "service/client/waits.h"
#include "service/protocol/clock.h"
#include "storage/ipc.h"
#include "utils/guc.h"

#define GRACE_MS 1000
#define MAX_FAILED_STARTS 3

/* Opening a card may include compiling the kernels for it. */
#define START_TIMEOUT_NS (300 * GBM_NS_PER_S)

/* Each service in a row that lives less than this doubles the pause before the next. */
#define HEALTHY_NS (10 * GBM_NS_PER_S)
#define FIRST_PAUSE_MS 5
#define MAX_PAUSE_MS 200

typedef enum Ending
{
	ENDING_NONE,
	ENDING_RECONFIGURED,
	ENDING_REPORTED, /* as FAILED or UNAVAILABLE */
	ENDING_SILENT,
	ENDING_DIED
} Ending;

/* One service, from its start to its end. */
typedef struct Run
{
	GbmServiceSettings settings;
	GbmServiceReport report; /* the latest */
	bool ready;
	uint64 started_ns;
	uint64 heard_ns;
} Run;

static GbmProcess child;

extern PGDLLEXPORT void gbm_supervisor_main(Datum argument);

static const char *
child_name(void)
{
	return child.service == GBM_CPU_SERVICE ? "gpubitmap CPU service" : "gpubitmap service";
}

static void
stop_and_resign(int code, Datum argument)
{
	(void) gbm_process_stop(&child, GRACE_MS);
	gbm_state_resign(NULL, NULL);
}

static void
send_settings(const Run *run)
{
	/* A service that does not take them has died or hangs, which the next wait finds out. */
	(void) send(child.control, &run->settings, sizeof(run->settings), MSG_NOSIGNAL);
}

/* Waits for a report, if there is a service.  Returns true if the configuration was reloaded. */
static bool
wait_for_news(long timeout_ms)
{
	int events = WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH;

	(void) WaitLatchOrSocket(MyLatch, child.pid != 0 ? events | WL_SOCKET_READABLE : events,
	                         child.control, timeout_ms, gbm_wait_event(GBM_WAIT_SUPERVISOR_MAIN));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS(); /* DROP DATABASE waits until every process has done this */
	if (ShutdownRequestPending)
		proc_exit(0);
	if (!ConfigReloadPending)
		return false;
	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	return true;
}

static Ending
apply_settings(Run *run)
{
	GbmServiceSettings old = run->settings;

	gbm_service_settings(child.service, &run->settings);
	if (run->settings.simulated != old.simulated || run->settings.ncards != old.ncards ||
	    memcmp(run->settings.ordinals, old.ordinals, sizeof(old.ordinals)) != 0)
		return ENDING_RECONFIGURED;
	send_settings(run);

	/* The last heartbeat may lie further back than a new, shorter timeout. */
	run->heard_ns = gbm_clock_ns();
	return ENDING_NONE;
}

static Ending
read_reports(Run *run)
{
	for (;;)
	{
		ssize_t nbytes = recv(child.control, &run->report, sizeof(run->report), 0);

		if (nbytes < 0 && (errno == EAGAIN || errno == EINTR))
			return ENDING_NONE;
		if (nbytes != sizeof(run->report))
			return ENDING_DIED;
		run->report.reason[GBM_MESSAGE_BYTES - 1] = run->report.hint[GBM_MESSAGE_BYTES - 1] = '\0';
		if (run->report.type != GBM_REPORT_HEARTBEAT && run->report.type != GBM_REPORT_READY)
			return ENDING_REPORTED;

		run->heard_ns = gbm_clock_ns();
		gbm_state_note_heartbeat(run->report.capacity);
		if (run->report.type == GBM_REPORT_READY)
		{
			run->ready = true;
			gbm_state_set_ready();
			ereport(LOG, errmsg("%s started (PID %d)", child_name(), (int) child.pid));
		}
	}
}

static bool
is_overdue(const Run *run)
{
	uint64 now_ns = gbm_clock_ns();

	if (!run->ready)
		return now_ns - run->started_ns > START_TIMEOUT_NS;
	return now_ns - run->heard_ns > run->settings.timeout_ms * GBM_NS_PER_MS;
}

static Ending
run_service(Run *run)
{
	Ending ending = ENDING_NONE;

	*run = (Run){.started_ns = gbm_clock_ns()};
	gbm_service_settings(child.service, &run->settings);
	if (!gbm_process_start(&child, &run->report))
		return ENDING_REPORTED;
	gbm_state_set_service_pid((int) child.pid);
	send_settings(run);
	while (ending == ENDING_NONE)
	{
		if (wait_for_news(run->settings.timeout_ms / GBM_HEARTBEATS_PER_TIMEOUT))
			ending = apply_settings(run);
		if (ending == ENDING_NONE)
			ending = read_reports(run);
		if (ending == ENDING_NONE && is_overdue(run))
			ending = ENDING_SILENT;
	}
	return ending;
}

/* Turns backends away first, since the end of a process that holds a GPU can take a while. */
static void
clear_away_failure(Run *run, Ending ending)
{
	char *reason = run->report.reason;

	if (ending == ENDING_SILENT)
		strlcpy(reason, "the process stopped responding", GBM_MESSAGE_BYTES);
	else if (ending == ENDING_DIED)
		strlcpy(reason, "the process ended unexpectedly", GBM_MESSAGE_BYTES);
	gbm_state_set_starting(reason);

	int pid = (int) child.pid;
	int status = gbm_process_stop(&child, ending == ENDING_SILENT ? 0 : GRACE_MS);
	char *detail = ending == ENDING_DIED && status != -1 ? wait_result_to_str(status) : NULL;

	ereport(LOG, errmsg("%s (PID %d) failed: %s", child_name(), pid, reason),
	        detail != NULL ? errdetail_internal("%s", detail) : 0);
	if (detail != NULL)
		pfree(detail);
}

static void
give_up(const char *reason, const char *hint)
{
	GbmServiceState state;

	(void) gbm_process_stop(&child, GRACE_MS);

	/* A host without a GPU says so once, not at each later try. */
	gbm_service_state(child.service, &state);
	ereport(state.nrefusals == 0 ? LOG : DEBUG1,
	        errmsg("gpubitmap uses no %s: %s",
	               child.service == GBM_CPU_SERVICE ? "CPU threads" : "GPU", reason),
	        hint[0] != '\0' ? errhint("%s", hint) : 0);
	gbm_state_resign(reason, hint);
	proc_exit(0);
}

static void
supervise(void)
{
	long pause_ms = 0;
	int nfailed_starts = 0;

	for (;;)
	{
		Run run;

		(void) wait_for_news(pause_ms);

		Ending ending = run_service(&run);

		if (ending == ENDING_RECONFIGURED)
		{
			gbm_state_set_starting(NULL);
			(void) gbm_process_stop(&child, GRACE_MS);
			pause_ms = 0;
			continue;
		}
		if (ending == ENDING_REPORTED && run.report.type == GBM_REPORT_UNAVAILABLE)
			give_up(run.report.reason, run.report.hint);

		bool was_healthy = gbm_clock_ns() - run.started_ns >= HEALTHY_NS;

		clear_away_failure(&run, ending);
		nfailed_starts = run.ready ? 0 : nfailed_starts + 1;
		if (nfailed_starts == MAX_FAILED_STARTS)
			give_up(psprintf("the %s could not start: %s", gbm_service_name(child.service),
			                 run.report.reason),
			        "See the server log.");
		pause_ms = was_healthy ? 0 : Min(2 * pause_ms + FIRST_PAUSE_MS, MAX_PAUSE_MS);
	}
}

void
gbm_supervisor_main(Datum argument)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	pqsignal(SIGINT, SIG_IGN);
	BackgroundWorkerUnblockSignals();

	/* It joins no database, but this makes it appear in pg_stat_activity. */
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);

	child.service = DatumGetInt32(argument);
	if (!gbm_state_claim(child.service))
		return;
	before_shmem_exit(stop_and_resign, 0);
	gbm_state_set_starting(NULL);
	supervise();
}
