/*
 * pool.cuh
 *	  Device memory that is taken and given back in stream order.
 *
 * cudaFree() waits for the whole device, so one engine's clean-up would stall the others' queries.
 * A pool does not.  Plain allocation remains for drivers that have no pools.
 */
#ifndef GBM_POOL_CUH
#define GBM_POOL_CUH

#include <utility>

#include "base/failure.cuh"

namespace gbm
{

class Pool
{
public:
	explicit Pool(int ordinal);
	Pool(const Pool &) = delete;
	~Pool();

	void *allocate(size_t nbytes, cudaStream_t stream);
	void release(void *memory, cudaStream_t stream) noexcept;

	/* What the pool has from the driver, in use or not. */
	uint64_t reserved_bytes() const noexcept;

	/* Returns idle memory beyond spare_bytes.  Releases count once their stream was waited for. */
	void trim(uint64_t spare_bytes) noexcept;

private:
	uint64_t attribute(cudaMemPoolAttr which) const noexcept;

	cudaMemPool_t handle = nullptr;
};

/* Owns uninitialised device memory. */
template <typename T>
class Array
{
public:
	Array() = default;

	Array(Pool &pool, cudaStream_t stream, size_t count)
		: pool(&pool), stream(stream), count(count),
		  items(static_cast<T *>(pool.allocate(count * sizeof(T), stream)))
	{
	}

	Array(Array &&other) noexcept
	{
		*this = std::move(other);
	}

	Array &operator=(Array &&other) noexcept
	{
		std::swap(pool, other.pool);
		std::swap(stream, other.stream);
		std::swap(count, other.count);
		std::swap(items, other.items);
		return *this;
	}

	~Array()
	{
		if (items != nullptr)
			pool->release(items, stream);
	}

	/* For memory that outlives the stream it was taken on, and has no work pending there. */
	void release_on(cudaStream_t other)
	{
		stream = other;
	}

	T *data() const
	{
		return items;
	}

	size_t size() const
	{
		return count;
	}

private:
	Pool *pool = nullptr;
	cudaStream_t stream = nullptr;
	size_t count = 0;
	T *items = nullptr;
};

/* Places arrays one after another, for memory that is allocated in one piece. */
class Layout
{
public:
	static constexpr size_t ALIGNMENT = 128; /* a cache line */

	/* Returns the array's offset in bytes. */
	template <typename T>
	size_t add(size_t count)
	{
		size_t offset = nbytes;

		nbytes += (count * sizeof(T) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
		return offset;
	}

	size_t size() const
	{
		return nbytes;
	}

private:
	size_t nbytes = 0;
};

template <typename T>
T *
at(const Array<char> &memory, size_t offset)
{
	return reinterpret_cast<T *>(memory.data() + offset);
}

} // namespace gbm

#endif
