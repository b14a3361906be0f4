/*
 * scan.cu
 *	  Exclusive prefix sums, with one instantiation of CUB's scan.
 */
#include "base/scan.cuh"

#include <cub/device/device_scan.cuh>

namespace gbm
{

static void
scan(cudaStream_t stream, const uint32_t *counts, uint32_t *sums, uint32_t count, void *scratch,
     size_t &scratch_bytes)
{
	check(cub::DeviceScan::ExclusiveSum(scratch, scratch_bytes, counts, sums, int(count), stream),
	      "scan on the GPU");
}

size_t
exclusive_sum_scratch_bytes(uint32_t count)
{
	size_t scratch_bytes = 0;

	scan(nullptr, nullptr, nullptr, count, nullptr, scratch_bytes);
	return scratch_bytes;
}

void
exclusive_sum(const Stream &stream, const uint32_t *counts, uint32_t *sums, uint32_t count,
              void *scratch, size_t scratch_bytes)
{
	scan(stream.get(), counts, sums, count, scratch, scratch_bytes);
}

void
exclusive_sum(Stream &stream, Array<uint32_t> &counts)
{
	uint32_t count = uint32_t(counts.size());
	Array<char> scratch = stream.allocate<char>(exclusive_sum_scratch_bytes(count));

	exclusive_sum(stream, counts.data(), counts.data(), count, scratch.data(), scratch.size());
}

} // namespace gbm
