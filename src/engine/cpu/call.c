/*
 * call.c
 *	  One call of the CPU engine: its memory, its interrupt checks and its way out.
 */
#include "engine/cpu/call.h"

#include <stdio.h>
#include <string.h>

#define CACHE_LINE_BYTES 64

static void
release(GbmCpuCall *call, GbmLifetime lifetime, void *mark)
{
	while (call->allocations[lifetime] != mark)
	{
		void **link = call->allocations[lifetime];

		call->allocations[lifetime] = *link;
		call->host->release(call->host, link);
	}
}

void
gbm_cpu_begin(GbmCpuCall *call, GbmEngine *engine, GbmHost *host)
{
	call->engine = engine;
	call->host = host;
	call->status = GBM_OK;
	call->steps = 0;
	call->allocations[GBM_FOR_CALL] = NULL;
	call->allocations[GBM_FOR_PHASE] = NULL;
}

GbmStatus
gbm_cpu_run_phase(GbmCpuCall *call, void (*body)(void *argument), void *argument)
{
	if (setjmp(call->exit) == 0)
		body(argument);

	release(call, GBM_FOR_PHASE, NULL);
	return call->status;
}

GbmStatus
gbm_cpu_run(GbmCpuCall *call, GbmEngine *engine, GbmHost *host, void (*body)(void *argument),
            void *argument)
{
	gbm_cpu_begin(call, engine, host);
	gbm_cpu_run_phase(call, body, argument);
	release(call, GBM_FOR_CALL, NULL);
	return call->status;
}

void
gbm_cpu_adopt(GbmCpuCall *call, GbmCpuCall *helper)
{
	while (helper->allocations[GBM_FOR_CALL] != NULL)
	{
		void **link = helper->allocations[GBM_FOR_CALL];

		helper->allocations[GBM_FOR_CALL] = *link;
		*link = call->allocations[GBM_FOR_CALL];
		call->allocations[GBM_FOR_CALL] = link;
	}
}

void
gbm_cpu_fail(GbmCpuCall *call, GbmStatus status, const char *reason)
{
	call->status = status;
	(void) snprintf(call->engine->message, GBM_MESSAGE_BYTES, "%s", reason);
	longjmp(call->exit, 1);
}

void *
gbm_cpu_allocate(GbmCpuCall *call, GbmLifetime lifetime, size_t nbytes)
{
	void **link = call->host->allocate(call->host, CACHE_LINE_BYTES + nbytes);

	if (link == NULL)
		gbm_cpu_fail(call, GBM_NO_MEMORY, "out of memory");
	*link = call->allocations[lifetime];
	call->allocations[lifetime] = link;

	/* The host aligns to 8 bytes, which leaves room for the link before the next cache line. */
	return (char *) link + (CACHE_LINE_BYTES - (uintptr_t) link % CACHE_LINE_BYTES);
}

void *
gbm_cpu_allocate_zeroed(GbmCpuCall *call, GbmLifetime lifetime, size_t nbytes)
{
	return memset(gbm_cpu_allocate(call, lifetime, nbytes), 0, nbytes);
}

void
gbm_cpu_end_phase(GbmCpuCall *call)
{
	release(call, GBM_FOR_PHASE, NULL);
}

void
gbm_cpu_release_since(GbmCpuCall *call, void *mark)
{
	release(call, GBM_FOR_PHASE, mark);
}

void
gbm_cpu_check(GbmCpuCall *call)
{
	call->steps = 0;
	if (!call->host->proceed(call->host))
		gbm_cpu_fail(call, GBM_STOPPED, "the work was interrupted");
}
