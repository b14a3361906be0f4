/*
 * watchdog.h
 *	  Notices a device call that does not return, and tells the supervisor how the service fares.
 *
 * A thread that calls a device enrols once, and brackets each such call.
 */
#ifndef GBM_WATCHDOG_H
#define GBM_WATCHDOG_H

#include "service/protocol/control.h"

extern void gbm_watch_enrol(void);
extern void gbm_watch_resign(void);

/* Begins a device call, or notes that it has made progress.  Returns the time. */
extern uint64_t gbm_watch_progress(void);
extern void gbm_watch_end(void);

/* For how long the slowest device call has shown no progress. */
extern uint64_t gbm_watch_longest_ns(void);

/* What later reports say of the CPU threads. */
extern void gbm_report_capacity(GbmCpuCapacity capacity);

/* Any thread may report.  The texts may be NULL. */
extern void gbm_report(GbmReportType type, const char *reason, const char *hint);

/* Reports, and ends the process without entering the driver again. */
extern _Noreturn void gbm_report_and_exit(GbmReportType type, const char *reason, const char *hint);

#endif
