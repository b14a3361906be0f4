/*
 * failure.cuh
 *	  How a failure travels from a CUDA call to the status that the caller of the engine sees.
 *
 * Inside this folder a failure is an exception, so that destructors give device memory back.  Every
 * entry point runs its work through contain(), and none leaves.
 */
#ifndef GBM_FAILURE_CUH
#define GBM_FAILURE_CUH

#include <cstdio>
#include <exception>

#include <cuda_runtime.h>

#include "engine/engine.h"

namespace gbm
{

struct Failure
{
	GbmStatus status;
	const char *action; /* completes "could not ..." */
	const char *reason;
};

/* shortage: what a failed allocation means in this call. */
inline void
check(cudaError_t error, const char *action, GbmStatus shortage = GBM_CARD_FULL)
{
	if (error == cudaSuccess)
		return;

	/* CUB would otherwise find this error again, in the thread's next call. */
	(void) cudaGetLastError();
	throw Failure{error == cudaErrorMemoryAllocation ? shortage : GBM_FAILED, action,
	              cudaGetErrorString(error)};
}

/*
 * For destructors, which cannot report.  Only a lost device fails to take something back, and that
 * error is sticky: the next checked call returns it.
 */
inline void
check_later(cudaError_t error)
{
	if (error != cudaSuccess)
		(void) cudaGetLastError();
}

/* Gives the caller its chance to abandon the call. */
inline void
proceed(GbmHost *host)
{
	if (!host->proceed(host))
		throw Failure{GBM_STOPPED, "finish", "stopped by the caller"};
}

template <typename Work>
GbmStatus
contain(char *message, Work work) noexcept
{
	try
	{
		work();
		return GBM_OK;
	}
	catch (const Failure &failure)
	{
		snprintf(message, GBM_MESSAGE_BYTES, "could not %s: %s", failure.action, failure.reason);
		return failure.status;
	}
	catch (const std::exception &)
	{
		/* The standard containers throw only for want of room. */
		snprintf(message, GBM_MESSAGE_BYTES, "out of host memory");
		return GBM_NO_MEMORY;
	}
}

} // namespace gbm

#endif
