/*
 * pool.cu
 *	  Device memory that is taken and given back in stream order.
 */
#include "base/pool.cuh"

namespace gbm
{

Pool::Pool(int ordinal)
{
	int supported = 0;

	check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, ordinal),
	      "query the GPU");
	if (supported == 0)
		return;

	cudaMemPoolProps properties = {};

	properties.allocType = cudaMemAllocationTypePinned;
	properties.location.type = cudaMemLocationTypeDevice;
	properties.location.id = ordinal;
	check(cudaMemPoolCreate(&handle, &properties), "create a GPU memory pool");

	/* By default every wait for a stream would unmap the idle memory. */
	uint64_t threshold = UINT64_MAX;
	cudaError_t error =
		cudaMemPoolSetAttribute(handle, cudaMemPoolAttrReleaseThreshold, &threshold);

	if (error != cudaSuccess)
		check_later(cudaMemPoolDestroy(handle));
	check(error, "configure a GPU memory pool");
}

Pool::~Pool()
{
	if (handle != nullptr)
		check_later(cudaMemPoolDestroy(handle));
}

void *
Pool::allocate(size_t nbytes, cudaStream_t stream)
{
	void *memory = nullptr;

	if (nbytes > 0)
		check(handle != nullptr ? cudaMallocFromPoolAsync(&memory, nbytes, handle, stream)
		                        : cudaMalloc(&memory, nbytes),
		      "allocate GPU memory");
	return memory;
}

void
Pool::release(void *memory, cudaStream_t stream) noexcept
{
	check_later(handle != nullptr ? cudaFreeAsync(memory, stream) : cudaFree(memory));
}

uint64_t
Pool::attribute(cudaMemPoolAttr which) const noexcept
{
	uint64_t value = 0;

	if (handle != nullptr)
		check_later(cudaMemPoolGetAttribute(handle, which, &value));
	return value;
}

uint64_t
Pool::reserved_bytes() const noexcept
{
	return attribute(cudaMemPoolAttrReservedMemCurrent);
}

void
Pool::trim(uint64_t spare_bytes) noexcept
{
	uint64_t keep_bytes = attribute(cudaMemPoolAttrUsedMemCurrent) + spare_bytes;

	if (reserved_bytes() > keep_bytes)
		check_later(cudaMemPoolTrimTo(handle, keep_bytes));
}

} // namespace gbm
