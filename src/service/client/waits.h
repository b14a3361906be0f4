/*
 * waits.h
 *	  The wait events that pg_stat_activity shows for the extension's waits.
 */
#ifndef GBM_GPU_WAITS_H
#define GBM_GPU_WAITS_H

typedef enum GbmWait
{
	GBM_WAIT_FLUSH,
	GBM_WAIT_SERVICE_START,
	GBM_WAIT_SERVICE_SEND,
	GBM_WAIT_SERVICE_REPLY,
	GBM_WAIT_SUPERVISOR_MAIN,
	GBM_WAIT_VERDICT_WORKER_MAIN,
	GBM_WAIT_COUNT
} GbmWait;

extern uint32 gbm_wait_event(GbmWait wait);

/* Sleeps for timeout_ms or until the latch is set, and handles interrupts. */
extern void gbm_wait_briefly(GbmWait wait, long timeout_ms);

#endif
