/*
 * waits.c
 *	  Registers wait events by name, each when it is first needed.
 */
#include "postgres.h"

#include "compat.h"
#include "miscadmin.h"
#include "service/client/waits.h"

static const char *const names[GBM_WAIT_COUNT] = {
	[GBM_WAIT_FLUSH] = "GpuBitmapFlush",
	[GBM_WAIT_SERVICE_START] = "GpuBitmapServiceStart",
	[GBM_WAIT_SERVICE_SEND] = "GpuBitmapServiceSend",
	[GBM_WAIT_SERVICE_REPLY] = "GpuBitmapServiceReply",
	[GBM_WAIT_SUPERVISOR_MAIN] = "GpuBitmapSupervisorMain",
	[GBM_WAIT_VERDICT_WORKER_MAIN] = "GpuBitmapVerdictWorkerMain"};

uint32
gbm_wait_event(GbmWait wait)
{
	static uint32 events[GBM_WAIT_COUNT];

	if (events[wait] == 0)
		events[wait] = gbm_named_wait_event(names[wait]);
	return events[wait];
}

void
gbm_wait_briefly(GbmWait wait, long timeout_ms)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout_ms,
	                 gbm_wait_event(wait));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}
