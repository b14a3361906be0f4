/*
 * filter.cu
 *	  The fused pass: runs each task's whole program over its tiles, and counts the matches.
 *
 * A thread keeps its 128 candidate rows in registers from the first step to the last.  Once it has
 * none left it loads nothing more, so after a selective step the other operands are only probed.
 */
#include "query/batch.cuh"

#include <cub/block/block_reduce.cuh>

#include "query/heap.cuh"
#include "query/row_tests.cuh"
#include "resident/slices.cuh"
#include "resident/sparse.cuh"

namespace gbm
{
namespace
{

__device__ Quad
rows_in_any(DenseRun run, uint32_t quad, Quad rows)
{
	Quad found = 0;

	if (rows == 0)
		return 0;
#pragma unroll LOAD_BATCH
	for (uint32_t i = 0; i < run.count; i++)
		found |= load(run.bitmaps + size_t(i) * run.stride + quad);
	return found;
}

__device__ Quad
rows_in_code_set(const uint64_t *set, const TableTest &test, uint32_t quad, Quad rows)
{
	uint32_t nwords = test.count;

	return rows_passing(test.column, quad, rows,
	                    [=](uint64_t code) {
							return code / 64 < nwords &&
		                           (__ldg(set + code / 64) >> code % 64 & 1) != 0;
						});
}

__device__ Quad
rows_in_bounds(const uint64_t *bounds, const TableTest &test, uint32_t quad, Quad rows)
{
	const auto *ranges = reinterpret_cast<const GbmCodeRange *>(bounds);
	uint32_t count = test.count;
	auto is_inside = [=](uint64_t code)
	{
		uint32_t r = first_failing(0, count, [=](uint32_t i) { return ranges[i].last < code; });

		return r < count && ranges[r].first <= code;
	};

	return rows_passing(test.column, quad, rows, is_inside);
}

__device__ Quad
rows_listed(const uint64_t *positions, uint32_t count, uint32_t quad, Quad rows)
{
	uint32_t first = quad * QUAD_ROWS;
	Quad found = 0;

	if (rows == 0)
		return 0;
	for (uint32_t i = first_failing(0, count, [=](uint32_t p) { return positions[p] < first; });
	     i < count && positions[i] < first + QUAD_ROWS; i++)
		found |= Quad(1) << (uint32_t(positions[i]) - first);
	return found;
}

/* Says which of the rows pass a test.  Its answer for other rows means nothing. */
template <bool BY_VALUE>
__device__ Quad
run_test(const Batch &batch, const Task &task, const Step &step, uint32_t quad, Quad rows)
{
	switch (step.op)
	{
		case Op::ANY:
			return rows_in_any(step.any, quad, rows);
		case Op::PROBE:
			return probe(SparseSpan(step.probe), quad);
		case Op::CANVAS:
			return rows_in_any({reinterpret_cast<Quad *>(batch.canvas + step.canvas_word), 1, 0},
			                   quad, rows);
		case Op::RANGE:
			return rows_in_range(step.range.column, step.range.first, step.range.last, quad, rows);
		case Op::CODE_SET:
			return rows_in_code_set(batch.tables + step.table.first, step.table, quad, rows);
		case Op::BOUNDS:
			return rows_in_bounds(batch.tables + step.table.first, step.table, quad, rows);
		case Op::LISTED:
			return rows_listed(batch.tables + step.table.first, step.table.count, quad, rows);
		case Op::BLOCKS:
			return rows_in_block_set(batch, step.blocks, task.row_map, quad, rows);
		case Op::MASK:
			return rows_in_mask(batch, step.mask, task.row_map, quad, rows);
		default:
			if constexpr (BY_VALUE)
				return rows_by_value(batch, step, quad, rows);
			else
				return 0;
	}
}

template <bool BY_VALUE>
__device__ Quad
run_program(const Batch &batch, const Task &task, uint32_t quad)
{
	Quad rows = rows_before(quad, task.end) & ~rows_before(quad, task.begin);
	Quad saved[MAX_SAVES];
	uint32_t nsaved = 0;
	const Step *end = batch.steps + task.end_step;

	for (const Step *step = batch.steps + task.first_step; step < end; step++)
	{
		if (step->op == Op::SAVE)
			saved[nsaved++] = rows;
		else if (step->op == Op::EXCEPT)
			rows = saved[--nsaved] & ~rows;
		else if (__any_sync(ALL_LANES, rows != 0))
			rows &= run_test<BY_VALUE>(batch, task, *step, quad, rows) ^ spread(step->negate);
		else if (nsaved == 0)
			break;
	}
	return rows;
}

/* Tests by value take many registers, so programs without them have a kernel of their own. */
template <bool BY_VALUE>
__global__ void
__launch_bounds__(BLOCK_THREADS, BY_VALUE ? 3 : 4) filter_tiles(Batch batch, uint32_t first_tile)
{
	using Reduce = cub::BlockReduce<uint32_t, BLOCK_THREADS>;
	__shared__ Reduce::TempStorage scratch;

	uint32_t tile = first_tile + blockIdx.x;
	const Task &task = batch.tasks[batch.tile_tasks[tile]];
	uint32_t quad = batch.first_quad(task, tile) + threadIdx.x;
	Quad rows = run_program<BY_VALUE>(batch, task, quad);

	if (task.sink == Sink::MASK)
	{
		scatter_into_mask(batch, task, quad, rows);
		return;
	}
	if (task.sink == Sink::KEPT)
	{
		/* The canvas starts as zeros, and a quad past the segment's end has no rows. */
		if (rows != 0)
			reinterpret_cast<Quad *>(batch.canvas + task.kept_word)[quad] = rows;
		return;
	}
	if (task.sink != Sink::COUNT && __syncthreads_or(rows != 0))
		batch.matches[size_t(blockIdx.x) * TILE_QUADS + threadIdx.x] = rows;

	uint32_t count = Reduce(scratch).Sum(count_rows(rows));

	if (threadIdx.x != 0)
		return;
	batch.tile_counts[blockIdx.x] = count;
	if (count > 0 && (task.sink == Sink::COUNT || task.sink == Sink::ROWS))
		atomicAdd(reinterpret_cast<unsigned long long *>(&batch.counts[task.first_cell]), count);
}

} // namespace

void
filter(const Stream &stream, const Batch &batch, uint32_t first_tile, uint32_t end_tile,
       bool by_value)
{
	stream.launch_blocks(by_value ? filter_tiles<true> : filter_tiles<false>, end_tile - first_tile,
	                     0, batch, first_tile);
}

} // namespace gbm
