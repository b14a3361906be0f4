/*
 * device_call.h
 *	  One call into a device for a backend: watched, timed, and stopped if the backend leaves.
 */
#ifndef GBM_DEVICE_CALL_H
#define GBM_DEVICE_CALL_H

#include "service/daemon/card.h"

/* After the card runs out of memory, a call frees what it can and tries this often in all. */
#define GBM_MEMORY_ATTEMPTS 3

/* The first member of a struct that holds the call's arguments. */
typedef struct GbmDeviceCall GbmDeviceCall;
struct GbmDeviceCall
{
	GbmHost host; /* gbm_device_call_run() supplies memory, proceed() and any threads */
	GbmStatus (*run)(GbmDeviceCall *call, GbmEngine *engine);
	GbmPeer *peer;
	GbmCard *card;
	bool keeps_memory; /* a load, which an injected fault must not fail afterwards */
	_Atomic uint64_t polled_ns;
	_Atomic bool abandoned;
	uint32_t nthreads; /* the most that have worked on it at once */
};

/* Makes the call on an engine of the lane. */
extern GbmOutcome gbm_device_call_run(GbmDeviceCall *call, GbmLane *lane);

#endif
