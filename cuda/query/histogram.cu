/*
 * histogram.cu
 *	  Counts for up to thousands of cells: a histogram of the planes' bits, under the matches.
 *
 * A thread transposes one word of every plane in its registers, which gives 32 rows their bins at
 * once.  Bins are turned into cells only at the end.
 */
#include "query/batch.cuh"

#include "resident/slices.cuh"
#include "query/block_cells.cuh"
#include "query/tile.cuh"

namespace gbm
{
namespace
{

constexpr uint32_t HALF_BITS = 16;

static_assert(MAX_HISTOGRAM_PLANES <= HALF_BITS, "a row's bin fits half a word");

__device__ void
count_word(const Quad *const *planes, uint32_t nplanes, uint32_t word, uint32_t matches,
           uint32_t *bins)
{
	uint32_t patterns[HALF_BITS] = {};

#pragma unroll
	for (uint32_t p = 0; p < MAX_HISTOGRAM_PLANES; p++)
		if (p < nplanes)
			patterns[p] = load_word(planes[p], word);
	transpose_squares(patterns);
#pragma unroll
	for (uint32_t row = 0; row < HALF_BITS; row++)
	{
		if ((matches >> row & 1) != 0)
			atomicAdd(&bins[patterns[row] & low_bits(HALF_BITS)], 1);
		if ((matches >> (row + HALF_BITS) & 1) != 0)
			atomicAdd(&bins[patterns[row] >> HALF_BITS], 1);
	}
}

__global__ void
__launch_bounds__(BLOCK_THREADS) histogram_tiles(Batch batch)
{
	extern __shared__ uint32_t bins[];
	__shared__ const Quad *planes[MAX_HISTOGRAM_PLANES];
	Tile tile(batch);

	if (!tile.has_work_for(Sink::HISTOGRAM))
		return;

	const Task &task = tile.task;
	uint32_t nplanes = task.nplanes;

	if (threadIdx.x < nplanes)
		planes[threadIdx.x] = batch.planes[task.first_plane + threadIdx.x] + tile.first_quad;
	for (uint32_t bin = threadIdx.x; bin < 1u << nplanes; bin += BLOCK_THREADS)
		bins[bin] = 0;
	__syncthreads();

	for (uint32_t word = threadIdx.x; word < TILE_WORDS; word += BLOCK_THREADS)
	{
		uint32_t matches = load_word(tile.matches, word);

		if (matches != 0)
			count_word(planes, nplanes, word, matches, bins);
	}
	__syncthreads();

	for (uint32_t bin = threadIdx.x; bin < 1u << nplanes; bin += BLOCK_THREADS)
	{
		uint32_t cell = bins[bin] != 0 ? cell_of_pattern(batch, task, bin) : GBM_NONE;

		if (cell != GBM_NONE)
			add_global(batch.counts[task.first_cell + cell], bins[bin]);
	}
}

} // namespace

void
histogram_cells(const Stream &stream, const Batch &batch, size_t shared_bytes)
{
	stream.launch_blocks(histogram_tiles, batch.output_tiles(), shared_bytes, batch);
}

} // namespace gbm
