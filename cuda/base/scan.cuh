/*
 * scan.cuh
 *	  Exclusive prefix sums of 32-bit counts, modulo 2^32.
 */
#ifndef GBM_SCAN_CUH
#define GBM_SCAN_CUH

#include "base/stream.cuh"

namespace gbm
{

/* In place.  Callers that want the total append a zero, and find the total there. */
void exclusive_sum(Stream &stream, Array<uint32_t> &counts);

/* The same without allocating, for queries. */
size_t exclusive_sum_scratch_bytes(uint32_t count);
void exclusive_sum(const Stream &stream, const uint32_t *counts, uint32_t *sums, uint32_t count,
                   void *scratch, size_t scratch_bytes);

} // namespace gbm

#endif
