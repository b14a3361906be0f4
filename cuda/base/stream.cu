/*
 * stream.cu
 *	  One engine's queue of GPU work: its life, and its copies.
 */
#include "base/stream.cuh"

namespace gbm
{

void
StreamCloser::operator()(cudaStream_t stream) const noexcept
{
	check_later(cudaStreamSynchronize(stream));
	check_later(cudaStreamDestroy(stream));
}

StreamHandle
open_stream()
{
	cudaStream_t stream = nullptr;

	check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, USUAL_PRIORITY),
	      "create a CUDA stream");
	return StreamHandle(stream);
}

void
Stream::Unpinner::operator()(char *memory) const noexcept
{
	check_later(cudaFreeHost(memory));
}

Stream::Stream(int ordinal) : temporaries(ordinal), handle(open_stream())
{
	void *memory = nullptr;

	check(cudaMallocHost(&memory, STAGING_BYTES), "allocate pinned memory", GBM_NO_MEMORY);
	pinned.reset(static_cast<char *>(memory));
}

void
Stream::wait() const
{
	check(cudaStreamSynchronize(get()), "run work on the GPU");
}

void
Stream::zero(void *device, size_t nbytes) const
{
	if (nbytes > 0)
		check(cudaMemsetAsync(device, 0, nbytes, get()), "clear GPU memory");
}

void
Stream::upload(void *device, const void *host, size_t nbytes) const
{
	if (nbytes > 0)
		check(cudaMemcpyAsync(device, host, nbytes, cudaMemcpyHostToDevice, get()),
		      "copy to the GPU");
}

void
Stream::download(void *host, const void *device, size_t nbytes) const
{
	if (nbytes > 0)
		check(cudaMemcpyAsync(host, device, nbytes, cudaMemcpyDeviceToHost, get()),
		      "copy from the GPU");
}

} // namespace gbm
