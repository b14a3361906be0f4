/*
 * clock.h
 *	  Monotonic time, which all processes of a machine share.
 */
#ifndef GBM_CLOCK_H
#define GBM_CLOCK_H

#include <stdint.h>
#include <time.h>

#define GBM_NS_PER_MS UINT64_C(1000000)
#define GBM_NS_PER_S UINT64_C(1000000000)

static inline uint64_t
gbm_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t) now.tv_sec * GBM_NS_PER_S + (uint64_t) now.tv_nsec;
}

#endif
