/*
 * stream.cuh
 *	  One engine's queue of GPU work, with its temporary memory and its pinned staging buffer.
 */
#ifndef GBM_STREAM_CUH
#define GBM_STREAM_CUH

#include <algorithm>
#include <memory>

#include "base/pool.cuh"

namespace gbm
{

constexpr uint32_t WARP_THREADS = 32;
constexpr uint32_t BLOCK_THREADS = 256;
constexpr uint32_t BLOCK_WARPS = BLOCK_THREADS / WARP_THREADS;
constexpr uint32_t ALL_LANES = 0xFFFFFFFFu;

/* Of pending blocks, those with the lower number start first.  Every card has both priorities. */
constexpr int USUAL_PRIORITY = -1;
constexpr int YIELDING_PRIORITY = 0;

__host__ __device__ constexpr uint32_t
divide_up(uint32_t dividend, uint32_t divisor)
{
	return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

__device__ inline uint32_t
grid_thread()
{
	return blockIdx.x * BLOCK_THREADS + threadIdx.x;
}

__device__ inline uint32_t
lane()
{
	return threadIdx.x % WARP_THREADS;
}

struct StreamCloser
{
	void operator()(cudaStream_t stream) const noexcept;
};

using StreamHandle = std::unique_ptr<CUstream_st, StreamCloser>;

StreamHandle open_stream();

/* Only wait(), read() and drain() wait for the GPU.  The rest queue their work. */
class Stream
{
public:
	static constexpr size_t STAGING_BYTES = 2 << 20;

	explicit Stream(int ordinal);

	cudaStream_t get() const
	{
		return handle.get();
	}

	/* Pinned.  drain() and read() overwrite it, after the work that was queued before them. */
	char *staging() const
	{
		return pinned.get();
	}

	void wait() const;
	void zero(void *device, size_t nbytes) const;
	void upload(void *device, const void *host, size_t nbytes) const;
	void download(void *host, const void *device, size_t nbytes) const;

	template <typename T>
	Array<T> allocate(size_t count)
	{
		return Array<T>(temporaries, get(), count);
	}

	template <typename T>
	Array<T> copy_of(const T *host, size_t count)
	{
		Array<T> copy = allocate<T>(count);

		upload(copy.data(), host, count * sizeof(T));
		return copy;
	}

	/* Runs one of CUB's algorithms, as call(scratch, nbytes).  A first call asks for the size. */
	template <typename Call>
	void with_scratch(const char *action, Call call)
	{
		size_t nbytes = 0;

		check(call(nullptr, nbytes), action);
		check(call(allocate<char>(nbytes).data(), nbytes), action);
	}

	/* Brings items to the host, calling consume(items, first, count) for a piece at a time. */
	template <typename T, typename Consume>
	void drain(const T *device, size_t count, Consume consume) const
	{
		for (size_t first = 0; first < count; first += STAGING_BYTES / sizeof(T))
		{
			size_t piece = std::min(count - first, STAGING_BYTES / sizeof(T));

			download(staging(), device + first, piece * sizeof(T));
			wait();
			consume(reinterpret_cast<const T *>(staging()), first, piece);
		}
	}

	template <typename T>
	T read(const T *device) const
	{
		T value{};

		drain(device, 1, [&](const T *items, size_t, size_t) { value = *items; });
		return value;
	}

	template <typename... Parameters, typename... Arguments>
	void launch_blocks(void (*kernel)(Parameters...), uint32_t nblocks, size_t shared_bytes,
	                   Arguments... arguments) const
	{
		if (nblocks == 0)
			return;
		kernel<<<nblocks, BLOCK_THREADS, shared_bytes, get()>>>(arguments...);
		check(cudaGetLastError(), "launch a kernel");
	}

	/* For a long kernel.  As its blocks end, other streams' kernels take their places first. */
	template <typename... Parameters, typename... Arguments>
	void launch_yielding(void (*kernel)(Parameters...), uint32_t nblocks,
	                     Arguments... arguments) const
	{
		cudaLaunchAttribute priority = {cudaLaunchAttributePriority};
		cudaLaunchConfig_t config = {nblocks, BLOCK_THREADS, 0, get(), &priority, 1};

		priority.val.priority = YIELDING_PRIORITY;
		if (nblocks > 0)
			check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
	}

	/* Runs at least nthreads threads, in whole blocks. */
	template <typename... Parameters, typename... Arguments>
	void launch(void (*kernel)(Parameters...), uint32_t nthreads, Arguments... arguments) const
	{
		launch_blocks(kernel, divide_up(nthreads, BLOCK_THREADS), 0, arguments...);
	}

	/* What allocate() draws on.  It keeps its memory for the next call until it is trimmed. */
	Pool temporaries;

private:
	struct Unpinner
	{
		void operator()(char *memory) const noexcept;
	};

	StreamHandle handle;
	std::unique_ptr<char, Unpinner> pinned;
};

} // namespace gbm

#endif
