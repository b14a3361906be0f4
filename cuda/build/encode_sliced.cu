/*
 * encode_sliced.cu
 *	  The chunks of a bitmap for each bit: transpose codes by warp ballot, and drop empty groups.
 */
#include "build/encode.cuh"

#include "base/scan.cuh"

namespace gbm
{
namespace
{

/*
 * A warp takes 32 groups, one after the other with a row in each lane.  Lane g keeps the ballots of
 * group g, so that the stores of a bitmap's literals are adjacent.  It does so for a batch of
 * bitmaps at a time, which blockIdx chooses.
 */
constexpr uint32_t BATCH_BITMAPS = 8;

/* The row's bits in the bitmaps from first_bitmap on. */
__device__ uint32_t
bits_of_code(uint64_t code, uint32_t first_bitmap)
{
	if (first_bitmap == GBM_NULL_BITMAP)
		return code == GBM_NULL_CODE ? 1 : uint32_t(code) << GBM_FIRST_CODE_BITMAP;
	return code == GBM_NULL_CODE ? 0 : uint32_t(code >> (first_bitmap - GBM_FIRST_CODE_BITMAP));
}

/* Writes literals[nbitmaps][ngroups], and flags those that are not empty. */
__global__ void
transpose_codes(GbmCodes codes, uint32_t nbitmaps, uint32_t *literals, uint32_t *flags)
{
	uint32_t ngroups = GBM_GROUP_COUNT(codes.nrows);
	uint32_t nbatches = divide_up(nbitmaps, BATCH_BITMAPS);
	uint32_t first_bitmap = blockIdx.x % nbatches * BATCH_BITMAPS;
	uint32_t group = blockIdx.x / nbatches * BLOCK_THREADS + threadIdx.x;
	uint32_t kept[BATCH_BITMAPS] = {};

#pragma unroll 8
	for (uint32_t g = 0; g < WARP_THREADS; g++)
	{
		uint32_t row = (group - lane() + g) * GBM_GROUP_BITS + lane();
		bool is_row = lane() < GBM_GROUP_BITS && row < codes.nrows;
		uint32_t bits = is_row ? bits_of_code(codes.codes[row], first_bitmap) : 0;

#pragma unroll
		for (uint32_t b = 0; b < BATCH_BITMAPS; b++)
		{
			uint32_t literal = __ballot_sync(ALL_LANES, bits >> b & 1);

			kept[b] = lane() == g ? literal : kept[b];
		}
	}

#pragma unroll
	for (uint32_t b = 0; b < BATCH_BITMAPS; b++)
		if (group < ngroups && first_bitmap + b < nbitmaps)
		{
			literals[(first_bitmap + b) * ngroups + group] = kept[b];
			flags[(first_bitmap + b) * ngroups + group] = kept[b] != 0;
		}
	if (grid_thread() == 0)
		flags[nbitmaps * ngroups] = 0;
}

__global__ void
keep_chunks(const uint32_t *literals, const uint32_t *places, uint32_t count, uint32_t ngroups,
            uint64_t *chunk_keys, uint32_t *chunk_literals)
{
	uint32_t i = grid_thread();

	if (i >= count || literals[i] == 0)
		return;
	chunk_keys[places[i]] = chunk_key(i / ngroups, i % ngroups);
	chunk_literals[places[i]] = literals[i];
}

} // namespace

Chunks
sliced_chunks(Stream &stream, const GbmCodes &codes)
{
	uint32_t nbitmaps = gbm_column_bitmap_count(codes.encoding, codes.ncodes);
	uint32_t ngroups = GBM_GROUP_COUNT(codes.nrows);
	uint32_t count = nbitmaps * ngroups;
	Array<uint32_t> literals = stream.allocate<uint32_t>(count);
	Array<uint32_t> places = stream.allocate<uint32_t>(count + 1);

	stream.launch_blocks(transpose_codes,
	                     divide_up(ngroups, BLOCK_THREADS) * divide_up(nbitmaps, BATCH_BITMAPS), 0,
	                     codes, nbitmaps, literals.data(), places.data());
	exclusive_sum(stream, places);

	uint32_t nchunks = stream.read(places.data() + count);
	Chunks chunks{nchunks, stream.allocate<uint64_t>(nchunks), stream.allocate<uint32_t>(nchunks)};

	stream.launch(keep_chunks, count, literals.data(), places.data(), count, ngroups,
	              chunks.keys.data(), chunks.literals.data());
	return chunks;
}

} // namespace gbm
