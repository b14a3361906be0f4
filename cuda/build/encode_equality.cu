/*
 * encode_equality.cu
 *	  The chunks of a bitmap for each code: sort rows by bitmap, and OR those that share a group.
 */
#include "build/encode.cuh"

#include <cub/device/device_reduce.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "base/sort.cuh"

namespace gbm
{
namespace
{

static_assert(GBM_NULL_CODE + GBM_FIRST_CODE_BITMAP == GBM_NULL_BITMAP,
              "the NULL code wraps around to its bitmap");

__global__ void
pair_entries(GbmCodes codes, uint32_t *bitmaps, uint32_t *positions)
{
	uint32_t i = grid_thread();

	if (i >= codes.nentries)
		return;
	bitmaps[i] = uint32_t(codes.codes[i] + GBM_FIRST_CODE_BITMAP);
	positions[i] = codes.positions != nullptr ? codes.positions[i] : i;
}

struct KeyOfEntry
{
	const uint32_t *bitmaps;
	const uint32_t *positions;

	__host__ __device__ uint64_t operator()(uint32_t i) const
	{
		return chunk_key(bitmaps[i], positions[i] / GBM_GROUP_BITS);
	}
};

struct LiteralOfPosition
{
	__host__ __device__ uint32_t operator()(uint32_t position) const
	{
		return 1u << position % GBM_GROUP_BITS;
	}
};

struct BitwiseOr
{
	__host__ __device__ uint32_t operator()(uint32_t a, uint32_t b) const
	{
		return a | b;
	}
};

} // namespace

Chunks
equality_chunks(Stream &stream, const GbmCodes &codes)
{
	if (codes.nentries == 0)
		return {};

	uint32_t nbitmaps = gbm_column_bitmap_count(codes.encoding, codes.ncodes);
	Array<uint32_t> bitmaps = stream.allocate<uint32_t>(codes.nentries);
	Array<uint32_t> positions = stream.allocate<uint32_t>(codes.nentries);

	/* The sort is stable, so positions still ascend within each bitmap. */
	stream.launch(pair_entries, codes.nentries, codes, bitmaps.data(), positions.data());
	sort_pairs(stream, bitmaps, positions, gbm_slice_count(nbitmaps));

	size_t most = std::min<size_t>(codes.nentries, size_t(nbitmaps) * GBM_GROUP_COUNT(codes.nrows));
	Chunks chunks{0, stream.allocate<uint64_t>(most), stream.allocate<uint32_t>(most)};
	Array<uint32_t> count = stream.allocate<uint32_t>(1);
	auto keys = thrust::make_transform_iterator(thrust::counting_iterator<uint32_t>(0),
	                                            KeyOfEntry{bitmaps.data(), positions.data()});
	auto literals = thrust::make_transform_iterator(positions.data(), LiteralOfPosition());
	auto reduce = [&](void *scratch, size_t &nbytes)
	{
		return cub::DeviceReduce::ReduceByKey(scratch, nbytes, keys, chunks.keys.data(), literals,
		                                      chunks.literals.data(), count.data(), BitwiseOr(),
		                                      int(codes.nentries), stream.get());
	};

	stream.with_scratch("reduce on the GPU", reduce);
	chunks.count = stream.read(count.data());
	return chunks;
}

} // namespace gbm
