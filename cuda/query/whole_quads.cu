/*
 * whole_quads.cu
 *	  Counts a quad's matches at once if they all fall between the same edges of every axis.
 *
 * Most quads do where a column follows the order of the rows, as the times of a log do.  Their
 * matches are taken out of the tile, and cells.cu decodes those that remain.
 */
#include "query/batch.cuh"

#include <cub/block/block_reduce.cuh>

#include "query/axes.cuh"
#include "query/block_cells.cuh"
#include "query/tile.cuh"

namespace gbm
{
namespace
{

/* Two codes that enclose those of the rows.  Slices are read from the top until the rows differ. */
__device__ void
bound_codes(const Slices &column, uint32_t quad, Quad rows, uint64_t (&bounds)[2])
{
	uint32_t unread = divide_up(column.count, LOAD_BATCH) * LOAD_BATCH;
	uint64_t in_all = 0;
	uint64_t in_any = 0;

	while (unread > 0 && in_all == in_any)
	{
		unread -= LOAD_BATCH;
#pragma unroll
		for (uint32_t i = LOAD_BATCH; i-- > 0;)
		{
			Quad ones = rows & load_slice(column, unread + i, quad);

			in_all = in_all << 1 | (ones == rows ? 1 : 0);
			in_any = in_any << 1 | (ones != 0 ? 1 : 0);
		}
	}
	bounds[0] = in_all << unread;
	bounds[1] = ~(~in_any << unread);
}

/* The rows that are not NULL, if those are sure to share a bucket.  Otherwise none. */
__device__ Quad
rows_of_one_bucket(const Batch &batch, const Axis &axis, uint32_t quad, Quad rows)
{
	StoredColumn column = {axis.column.slices, nullptr, axis.column.ncodes};
	Edges edges = {axis.first_edge, axis.nbuckets - 2};
	uint64_t bounds[2];
	uint32_t buckets[2] = {};

	if (axis.column.terms.count > 0)
	{
		column = batch.terms[axis.column.terms.first].stored;
		edges = batch.terms[axis.column.terms.first + 1].edges;
	}
	rows = without_nulls(column.slices, quad, rows);
	if (rows == 0)
		return 0;
	bound_codes(column.slices, quad, rows, bounds);
	if (bounds[1] >= column.ncodes)
		return 0;
	if (column.keys != nullptr)
		for (uint64_t &bound : bounds)
			bound = __ldg(column.keys + bound);
	count_edges(batch.tables + edges.first, edges.count, bounds, buckets);
	return buckets[0] == buckets[1] ? rows : 0;
}

__global__ void
__launch_bounds__(BLOCK_THREADS, 4) count_quads(Batch batch)
{
	using Reduce = cub::BlockReduce<uint32_t, BLOCK_THREADS>;
	__shared__ Reduce::TempStorage scratch;
	Tile tile(batch);
	const Task &task = tile.task;

	if (tile.count == 0 || !task.tries_whole_quads)
		return;

	BlockCells<true> totals(batch, task, 0);
	const Axis *axes = batch.axes + task.first_axis;
	uint32_t quad = tile.first_quad + threadIdx.x;
	Quad &matches = batch.matches[size_t(blockIdx.x) * TILE_QUADS + threadIdx.x];
	Quad rows = matches;

	for (uint32_t a = 0; a < task.naxes; a++)
		rows = rows_of_one_bucket(batch, axes[a], quad, rows);
	if (rows != 0)
	{
		uint32_t is_valid = 1;
		uint32_t cell[1] = {};

		for (uint32_t a = 0; a < task.naxes; a++)
			apply_axis<true>(batch, axes[a], quad * QUAD_ROWS + first_row(rows), is_valid, cell);
		if (is_valid != 0)
			totals.count(cell[0], count_rows(rows));
		matches &= ~rows;
	}
	__syncwarp();
	totals.finish();

	uint32_t ncounted = Reduce(scratch).Sum(count_rows(rows));

	if (threadIdx.x == 0)
		batch.tile_counts[blockIdx.x] = tile.count - ncounted;
}

} // namespace

void
count_whole_quads(const Stream &stream, const Batch &batch, size_t shared_bytes)
{
	stream.launch_blocks(count_quads, batch.output_tiles(), with_cell_cache(shared_bytes), batch);
}

} // namespace gbm
