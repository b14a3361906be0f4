/*
 * sort.cu
 *	  Stable radix sort.  CUB's sort is slow to compile, so it is instantiated here alone.
 */
#include "base/sort.cuh"

#include <cub/device/device_radix_sort.cuh>

namespace gbm
{

template <typename Key>
void
sort_pairs(Stream &stream, Array<Key> &keys, Array<uint32_t> &values, uint32_t key_bits)
{
	if (keys.size() <= 1 || key_bits == 0)
		return;

	Array<Key> other_keys = stream.allocate<Key>(keys.size());
	Array<uint32_t> other_values = stream.allocate<uint32_t>(keys.size());
	cub::DoubleBuffer<Key> key_buffers(keys.data(), other_keys.data());
	cub::DoubleBuffer<uint32_t> value_buffers(values.data(), other_values.data());
	auto sort = [&](void *scratch, size_t &nbytes)
	{
		return cub::DeviceRadixSort::SortPairs(scratch, nbytes, key_buffers, value_buffers,
		                                       int(keys.size()), 0, int(key_bits), stream.get());
	};

	stream.with_scratch("sort on the GPU", sort);
	if (key_buffers.Current() != keys.data())
		std::swap(keys, other_keys);
	if (value_buffers.Current() != values.data())
		std::swap(values, other_values);
}

template void sort_pairs(Stream &, Array<uint32_t> &, Array<uint32_t> &, uint32_t);
template void sort_pairs(Stream &, Array<uint64_t> &, Array<uint32_t> &, uint32_t);

static __global__ void
write_sequence(uint32_t *numbers, uint32_t count)
{
	uint32_t i = grid_thread();

	if (i < count)
		numbers[i] = i;
}

Array<uint32_t>
sequence(Stream &stream, uint32_t count)
{
	Array<uint32_t> numbers = stream.allocate<uint32_t>(count);

	stream.launch(write_sequence, count, numbers.data(), count);
	return numbers;
}

} // namespace gbm
