/*
 * cpu_call.h
 *	  One call of the CPU engine: its memory, its interrupt checks and its way out.
 *
 * A call holds nothing but memory, and knows all of it.  So a failure anywhere leaves by longjmp
 * to gbm_call_run(), much as an error does in PostgreSQL, and no other function returns a status.
 */
#ifndef GBM_CPU_CALL_H
#define GBM_CPU_CALL_H

#include <setjmp.h>

#include "bitmap/engine.h"

#define GBM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GBM_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Steps of work, of a few nanoseconds each, between calls of host->proceed(). */
#define GBM_STEPS_PER_CHECK (1u << 17)

typedef enum GbmLifetime
{
	GBM_FOR_CALL,
	GBM_FOR_PHASE, /* until gbm_call_end_phase() */
	GBM_LIFETIMES
} GbmLifetime;

typedef struct GbmCall
{
	GbmEngine *engine;
	GbmHost *host;
	GbmStatus status;
	uint64_t steps;                   /* since the last check */
	void *allocations[GBM_LIFETIMES]; /* each starts with a link to the one before */
	jmp_buf exit;
} GbmCall;

/* Starts *call, runs body(argument), and releases all memory, however the body ended. */
extern GbmStatus gbm_call_run(GbmCall *call, GbmEngine *engine, GbmHost *host,
                              void (*body)(void *argument), void *argument);

extern _Noreturn void gbm_call_fail(GbmCall *call, GbmStatus status, const char *reason);

/* The memory starts on a cache line. */
extern void *gbm_call_allocate(GbmCall *call, GbmLifetime lifetime, size_t nbytes);
extern void *gbm_call_allocate_zeroed(GbmCall *call, GbmLifetime lifetime, size_t nbytes);
extern void gbm_call_end_phase(GbmCall *call);

extern void gbm_call_check(GbmCall *call);

/* Accounts for work done. */
static inline void
gbm_call_work(GbmCall *call, uint64_t steps)
{
	call->steps += steps;
	if (call->steps >= GBM_STEPS_PER_CHECK)
		gbm_call_check(call);
}

/* The same for a long loop of single steps, given its counter. */
static inline void
gbm_call_step(GbmCall *call, uint32_t counter)
{
	if (__builtin_expect(counter % GBM_STEPS_PER_CHECK == GBM_STEPS_PER_CHECK - 1, 0))
		gbm_call_check(call);
}

#endif
