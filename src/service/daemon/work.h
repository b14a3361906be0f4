/*
 * work.h
 *	  One call into a device for a backend: watched, timed, and stopped if the backend leaves.
 */
#ifndef GBM_WORK_H
#define GBM_WORK_H

#include "service/daemon/card.h"

/* After the card runs out of memory, a call frees what it can and tries this often in all. */
#define GBM_MEMORY_ATTEMPTS 3

/* The first member of a struct that holds the call's arguments. */
typedef struct GbmWork GbmWork;
struct GbmWork
{
	GbmHost host; /* gbm_work_run() supplies allocate, release and proceed */
	GbmStatus (*call)(GbmWork *work, GbmEngine *engine);
	GbmPeer *peer;
	GbmCard *card;
	bool keeps_memory; /* a load, which an injected fault must not fail afterwards */
	uint64_t polled_ns;
};

/* Makes the call on an engine of the lane. */
extern GbmOutcome gbm_work_run(GbmWork *work, GbmLane *lane);

#endif
