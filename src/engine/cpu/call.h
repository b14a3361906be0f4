/*
 * call.h
 *	  One call of the CPU engine: its memory, its interrupt checks and its way out.
 *
 * A call holds nothing but memory, and knows all of it.  So a failure anywhere leaves by longjmp
 * to gbm_cpu_run(), much as an error does in PostgreSQL, and no other function returns a status.
 */
#ifndef GBM_CPU_CALL_H
#define GBM_CPU_CALL_H

#include <setjmp.h>

#include "engine/engine.h"

#define GBM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GBM_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Steps of work, of a few nanoseconds each, between calls of host->proceed(). */
#define GBM_STEPS_PER_CHECK (1u << 17)

typedef enum GbmLifetime
{
	GBM_FOR_CALL,
	GBM_FOR_PHASE, /* until gbm_cpu_end_phase() */
	GBM_LIFETIMES
} GbmLifetime;

typedef struct GbmCpuCall
{
	GbmEngine *engine;
	GbmHost *host;
	GbmStatus status;
	uint64_t steps;                   /* since the last check */
	void *allocations[GBM_LIFETIMES]; /* each starts with a link to the one before */
	jmp_buf exit;
} GbmCpuCall;

/* Starts *call, runs body(argument), and releases all memory, however the body ended. */
extern GbmStatus gbm_cpu_run(GbmCpuCall *call, GbmEngine *engine, GbmHost *host,
                             void (*body)(void *argument), void *argument);

/*
 * For a call that works for another, on a thread of its own.  Each phase ends as gbm_cpu_run()
 * does, but keeps what it allocated GBM_FOR_CALL, which the other call must adopt.
 */
extern void gbm_cpu_begin(GbmCpuCall *call, GbmEngine *engine, GbmHost *host);
extern GbmStatus gbm_cpu_run_phase(GbmCpuCall *call, void (*body)(void *argument), void *argument);
extern void gbm_cpu_adopt(GbmCpuCall *call, GbmCpuCall *helper);

extern _Noreturn void gbm_cpu_fail(GbmCpuCall *call, GbmStatus status, const char *reason);

/* The memory starts on a cache line. */
extern void *gbm_cpu_allocate(GbmCpuCall *call, GbmLifetime lifetime, size_t nbytes);
extern void *gbm_cpu_allocate_zeroed(GbmCpuCall *call, GbmLifetime lifetime, size_t nbytes);
extern void gbm_cpu_end_phase(GbmCpuCall *call);

/* Releases what has been allocated for the phase since the mark was taken. */
extern void gbm_cpu_release_since(GbmCpuCall *call, void *mark);

static inline void *
gbm_cpu_phase_mark(const GbmCpuCall *call)
{
	return call->allocations[GBM_FOR_PHASE];
}

extern void gbm_cpu_check(GbmCpuCall *call);

/* Accounts for work done. */
static inline void
gbm_cpu_work(GbmCpuCall *call, uint64_t steps)
{
	call->steps += steps;
	if (call->steps >= GBM_STEPS_PER_CHECK)
		gbm_cpu_check(call);
}

/* The same for a long loop of single steps, given its counter. */
static inline void
gbm_cpu_step(GbmCpuCall *call, uint32_t counter)
{
	if (__builtin_expect(counter % GBM_STEPS_PER_CHECK == GBM_STEPS_PER_CHECK - 1, 0))
		gbm_cpu_check(call);
}

#endif
