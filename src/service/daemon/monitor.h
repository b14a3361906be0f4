/*
 * monitor.h
 *	  A mutex with a condition variable whose waits time out by the monotonic clock.
 */
#ifndef GBM_MONITOR_H
#define GBM_MONITOR_H

#include <pthread.h>

#include "service/protocol/clock.h"

typedef struct GbmMonitor
{
	pthread_mutex_t mutex;
	pthread_cond_t changed;
} GbmMonitor;

static inline void
gbm_condition_init(pthread_cond_t *condition)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &attributes);
	pthread_condattr_destroy(&attributes);
}

static inline void
gbm_monitor_init(GbmMonitor *monitor)
{
	pthread_mutex_init(&monitor->mutex, NULL);
	gbm_condition_init(&monitor->changed);
}

static inline void
gbm_monitor_enter(GbmMonitor *monitor)
{
	pthread_mutex_lock(&monitor->mutex);
}

static inline void
gbm_monitor_leave(GbmMonitor *monitor)
{
	pthread_mutex_unlock(&monitor->mutex);
}

static inline void
gbm_monitor_wake_all(GbmMonitor *monitor)
{
	pthread_cond_broadcast(&monitor->changed);
}

/* Leaves the monitor until woken, or for timeout_ms.  The caller checks its condition again. */
static inline void
gbm_monitor_wait_for(GbmMonitor *monitor, pthread_cond_t *condition, uint32_t timeout_ms)
{
	uint64_t end_ns = gbm_clock_ns() + timeout_ms * GBM_NS_PER_MS;
	struct timespec end = {(time_t) (end_ns / GBM_NS_PER_S), (long) (end_ns % GBM_NS_PER_S)};

	pthread_cond_timedwait(condition, &monitor->mutex, &end);
}

static inline void
gbm_monitor_wait(GbmMonitor *monitor, uint32_t timeout_ms)
{
	gbm_monitor_wait_for(monitor, &monitor->changed, timeout_ms);
}

#endif
