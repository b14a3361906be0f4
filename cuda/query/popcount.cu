/*
 * popcount.cu
 *	  Segmented popcount: counts and summaries for a few cells, without decoding any row.
 *
 * A cell's rows are the matches ANDed with each plane or its complement.  Their sum is the popcount
 * under each slice, weighted, and their extremes are found by descending the slices.
 */
#include "query/batch.cuh"

#include <cub/warp/warp_reduce.cuh>

#include "resident/slices.cuh"
#include "query/block_cells.cuh"
#include "query/tile.cuh"

namespace gbm
{
namespace
{

struct Greater
{
	__device__ uint64_t operator()(uint64_t a, uint64_t b) const
	{
		return max(a, b);
	}
};

/* Lane 0 gets the results of these two. */
template <typename T>
__device__ T
warp_sum(T value)
{
	__shared__ typename cub::WarpReduce<T>::TempStorage scratch[BLOCK_WARPS];

	return cub::WarpReduce<T>(scratch[threadIdx.x / WARP_THREADS]).Sum(value);
}

__device__ uint64_t
warp_max(uint64_t value)
{
	using Reduce = cub::WarpReduce<uint64_t>;
	__shared__ Reduce::TempStorage scratch[BLOCK_WARPS];

	return Reduce(scratch[threadIdx.x / WARP_THREADS]).Reduce(value, Greater());
}

__device__ void
sum_codes(const Slices &column, uint32_t quad, Quad rows, GbmSummary &summary)
{
	static_assert(32 % LOAD_BATCH == 0, "a batch of slices lies in one half of the sum");
	for (uint32_t s = 0; s < column.count; s += LOAD_BATCH)
	{
		uint32_t sum = 0;

#pragma unroll
		for (uint32_t i = 0; i < LOAD_BATCH; i++)
			sum += count_rows(rows & load_slice(column, s + i, quad)) << i;
		if (s < 32)
			summary.sum_low += uint64_t(sum) << s;
		else
			summary.sum_high += uint64_t(sum) << (s - 32);
	}
}

/* The greatest code among the rows or, with complement, the greatest of their complements. */
__device__ uint64_t
greatest_code(const Slices &column, uint32_t quad, Quad rows, bool complement)
{
	uint64_t code = complement ? UINT64_MAX : 0;

#pragma unroll LOAD_BATCH
	for (uint32_t s = column.count; s > 0; s--)
	{
		Quad leaders = rows & (load_slice(column, s - 1, quad) ^ spread(complement));

		code = code << 1 | (leaders != 0 ? 1 : 0);
		rows = leaders != 0 ? leaders : rows;
	}
	return code;
}

/* All lanes must call.  Lane 0 gets the summary of the warp's rows. */
__device__ GbmSummary
summarise_warp(const Measure &measure, uint32_t quad, Quad rows)
{
	Slices column = measure.column.slices;
	GbmSummary summary = {};

	rows = without_nulls(column, quad, rows);
	summary.count = warp_sum(count_rows(rows));
	if ((measure.flags & GBM_MEASURE_SUM) != 0)
	{
		if (rows != 0)
			sum_codes(column, quad, rows, summary);
		summary.sum_low = warp_sum(summary.sum_low);
		if (column.count > 32)
			summary.sum_high = warp_sum(summary.sum_high);
	}
	if ((measure.flags & GBM_MEASURE_MIN) != 0)
		summary.min_complement = warp_max(rows != 0 ? greatest_code(column, quad, rows, true) : 0);
	if ((measure.flags & GBM_MEASURE_MAX) != 0)
		summary.max = warp_max(rows != 0 ? greatest_code(column, quad, rows, false) : 0);
	return summary;
}

__global__ void
__launch_bounds__(BLOCK_THREADS, 4) popcount_tiles(Batch batch)
{
	__shared__ uint32_t cells[1 << MAX_POPCOUNT_PLANES];
	Tile tile(batch);

	if (!tile.has_work_for(Sink::POPCOUNT))
		return;

	const Task &task = tile.task;
	uint32_t nplanes = task.nplanes;
	uint32_t quad = tile.first_quad + threadIdx.x;
	Quad matches = load(tile.matches + threadIdx.x);
	Quad planes[MAX_POPCOUNT_PLANES];

#pragma unroll
	for (uint32_t p = 0; p < MAX_POPCOUNT_PLANES; p++)
		planes[p] =
			p < nplanes && matches != 0 ? load(batch.planes[task.first_plane + p] + quad) : 0;
	if (threadIdx.x < 1u << nplanes)
		cells[threadIdx.x] = cell_of_pattern(batch, task, threadIdx.x);
	__syncthreads();

	BlockCells<false> totals(batch, task, 0);

	for (uint32_t pattern = 0; pattern < 1u << nplanes; pattern++)
	{
		uint32_t cell = cells[pattern];
		Quad rows = matches;

#pragma unroll
		for (uint32_t p = 0; p < MAX_POPCOUNT_PLANES; p++)
			rows &= ~(planes[p] ^ spread(pattern >> p));
		if (cell == GBM_NONE || !__any_sync(ALL_LANES, rows != 0))
			continue;

		uint32_t count = warp_sum(count_rows(rows));

		if (lane() == 0)
			totals.count(cell, count);
		for (uint32_t m = 0; m < task.nmeasures; m++)
		{
			GbmSummary summary = summarise_warp(batch.measures[task.first_measure + m], quad, rows);

			if (lane() == 0)
				totals.summarise(cell, m, summary);
		}
	}
	totals.finish();
}

} // namespace

void
popcount_cells(const Stream &stream, const Batch &batch, size_t shared_bytes)
{
	stream.launch_blocks(popcount_tiles, batch.output_tiles(), shared_bytes, batch);
}

} // namespace gbm
