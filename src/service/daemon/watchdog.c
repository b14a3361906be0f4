/*
 * watchdog.c
 *	  The list of threads that may be inside a device, and reports to the supervisor.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "service/daemon/list.h"
#include "service/daemon/watchdog.h"
#include "service/protocol/clock.h"

typedef struct Watch
{
	GbmList link;
	_Atomic uint64_t progress_ns; /* 0 outside a device call */
} Watch;

static pthread_mutex_t watches_mutex = PTHREAD_MUTEX_INITIALIZER;
static GbmList watches = {&watches, &watches};
static _Thread_local Watch own_watch;
static _Atomic GbmCpuCapacity cpu_capacity;

void
gbm_watch_enrol(void)
{
	pthread_mutex_lock(&watches_mutex);
	gbm_list_insert_before(&watches, &own_watch.link);
	pthread_mutex_unlock(&watches_mutex);
}

void
gbm_watch_resign(void)
{
	pthread_mutex_lock(&watches_mutex);
	gbm_list_remove(&own_watch.link);
	pthread_mutex_unlock(&watches_mutex);
}

uint64_t
gbm_watch_progress(void)
{
	uint64_t now_ns = gbm_clock_ns();

	atomic_store_explicit(&own_watch.progress_ns, now_ns, memory_order_relaxed);
	return now_ns;
}

void
gbm_watch_end(void)
{
	atomic_store_explicit(&own_watch.progress_ns, 0, memory_order_relaxed);
}

uint64_t
gbm_watch_longest_ns(void)
{
	uint64_t now_ns = gbm_clock_ns();
	uint64_t oldest_ns = now_ns;

	pthread_mutex_lock(&watches_mutex);
	for (GbmList *link = watches.next; link != &watches; link = link->next)
	{
		uint64_t progress_ns = atomic_load(&GBM_LIST_MEMBER(Watch, link, link)->progress_ns);

		if (progress_ns != 0 && progress_ns < oldest_ns)
			oldest_ns = progress_ns;
	}
	pthread_mutex_unlock(&watches_mutex);
	return now_ns - oldest_ns;
}

void
gbm_report_capacity(GbmCpuCapacity capacity)
{
	cpu_capacity = capacity;
}

void
gbm_report(GbmReportType type, const char *reason, const char *hint)
{
	GbmServiceReport report = {.type = type, .capacity = cpu_capacity};

	snprintf(report.reason, sizeof(report.reason), "%s", reason != NULL ? reason : "");
	snprintf(report.hint, sizeof(report.hint), "%s", hint != NULL ? hint : "");

	/* A supervisor that does not read has stopped or gone, and must not hold up the service. */
	(void) send(STDIN_FILENO, &report, sizeof(report), MSG_NOSIGNAL | MSG_DONTWAIT);
}

_Noreturn void
gbm_report_and_exit(GbmReportType type, const char *reason, const char *hint)
{
	gbm_report(type, reason, hint);

	/* Not a failure status: the supervisor may be gone, and a postmaster may have adopted us. */
	_exit(EXIT_SUCCESS);
}
