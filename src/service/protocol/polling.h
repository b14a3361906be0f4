/*
 * polling.h
 *	  When either end of a connection polls for the other's next message instead of sleeping.
 *
 * Waking a sleeping core takes longer than a query's kernels, under a hypervisor several times
 * longer.  So an end whose latest wait was short polls through the next one.  It keeps offering its
 * core to other threads, and once one takes it, it leaves polling alone for a good while.
 */
#ifndef GBM_POLLING_H
#define GBM_POLLING_H

#include <sched.h>
#include <stdbool.h>

#include "service/protocol/clock.h"

/* Beyond this, waking a core adds only a few percent to the wait. */
#define GBM_SHORT_WAIT_NS (5 * GBM_NS_PER_MS)

/* A yield that lasts this long has run another thread. */
#define GBM_TAKEN_YIELD_NS UINT64_C(50000)

/* Polling rests for this many times as long as the core was away. */
#define GBM_REST_FACTOR 20

typedef struct GbmPolling
{
	uint64_t end_ns; /* of the time within which the current wait is short */
	uint64_t rest_end_ns;
	bool was_short;
} GbmPolling;

static inline void
gbm_polling_begin(GbmPolling *polling)
{
	polling->end_ns = gbm_clock_ns() + GBM_SHORT_WAIT_NS;
}

/* Called when nothing has come.  True if the caller should look again instead of sleeping. */
static inline bool
gbm_polling_continue(GbmPolling *polling)
{
	uint64_t now_ns = gbm_clock_ns();

	if (!polling->was_short || now_ns >= polling->end_ns || now_ns < polling->rest_end_ns)
		return false;
	sched_yield();

	uint64_t away_ns = gbm_clock_ns() - now_ns;

	if (away_ns >= GBM_TAKEN_YIELD_NS)
		polling->rest_end_ns = now_ns + away_ns * GBM_REST_FACTOR;
	return true;
}

static inline void
gbm_polling_end(GbmPolling *polling)
{
	polling->was_short = gbm_clock_ns() < polling->end_ns;
}

#endif
