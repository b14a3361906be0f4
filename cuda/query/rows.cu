/*
 * rows.cu
 *	  Writes each match's TID and codes, in order.
 */
#include "query/batch.cuh"

#include "query/heap.cuh"
#include "query/tile.cuh"
#include "query/value.cuh"

namespace gbm
{

static __global__ void
__launch_bounds__(BLOCK_THREADS)
	write_rows(Batch batch, const uint32_t *tile_starts, GbmTid *tids, uint64_t *codes)
{
	Tile tile(batch);

	if (!tile.has_work_for(Sink::ROWS))
		return;

	const Axis *axes = batch.axes + tile.task.first_axis;
	uint32_t naxes = tile.task.naxes;
	RowMap map = tile.task.row_map;
	uint32_t start = tile_starts[blockIdx.x];

	tile.for_each_match(
		[&](uint32_t position, uint32_t rank)
		{
			size_t row = start + rank;

			tids[row] = tid_at(map, position);
			for (uint32_t a = 0; a < naxes; a++)
			{
				uint64_t code[1];

				read_column<true>(batch, axes[a].column, position, code);
				codes[row * naxes + a] = code[0];
			}
		});
}

void
gather_rows(const Stream &stream, const Batch &batch, const uint32_t *tile_starts, GbmTid *tids,
            uint64_t *codes)
{
	stream.launch_blocks(write_rows, batch.output_tiles(), 0, batch, tile_starts, tids, codes);
}

} // namespace gbm
