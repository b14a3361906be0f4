/*
 * fill_maps.cu
 *	  Enters keys into maps: those that were sent, and those of the rows that filter() kept.
 *
 * A dimension has too few tiles to occupy the card, so here a thread takes one row, not a quad.
 */
#include "query/batch.cuh"

#include "query/value.cuh"

namespace gbm
{
namespace
{

constexpr uint32_t TILE_BLOCKS = TILE_ROWS / BLOCK_THREADS;

__device__ void
enter(const Batch &batch, const Map &map, uint32_t key, uint64_t code)
{
	uint32_t bit = 1u << key % WORD_ROWS;
	uint32_t before = atomicOr(batch.canvas + map.reader.first_word + key / WORD_ROWS, bit);

	if ((before & bit) != 0 && map.repeat_cell != GBM_NONE)
		batch.counts[map.repeat_cell] = 1;
	if (map.has_codes)
		batch.map_codes[map.reader.first_code + key] = code;
}

__global__ void
enter_entries(Batch batch)
{
	if (grid_thread() >= batch.nentries)
		return;

	MapEntry entry = batch.entries[grid_thread()];

	enter(batch, batch.maps[entry.map], entry.key, entry.code);
}

__global__ void
__launch_bounds__(BLOCK_THREADS) enter_rows(Batch batch)
{
	uint32_t tile = batch.first_map_tile + blockIdx.x / TILE_BLOCKS;
	const Task &task = batch.tasks[batch.tile_tasks[tile]];
	uint32_t position = batch.first_quad(task, tile) * QUAD_ROWS +
	                    blockIdx.x % TILE_BLOCKS * BLOCK_THREADS + threadIdx.x;

	if (position >= task.end ||
	    (batch.canvas[task.kept_word + position / WORD_ROWS] >> position % WORD_ROWS & 1) == 0)
		return;

	const Map &map = batch.maps[task.target];
	const Axis *axes = batch.axes + task.first_axis;
	uint64_t key[1];
	uint64_t code[1] = {GBM_NULL_CODE};

	read_column<true>(batch, axes[0].column, position, key);
	if (map.has_codes)
		read_column<true>(batch, axes[1].column, position, code);
	if (key[0] < map.reader.nkeys)
		enter(batch, map, uint32_t(key[0]), code[0]);
}

} // namespace

void
enter_sent(const Stream &stream, const Batch &batch)
{
	stream.launch(enter_entries, batch.nentries, batch);
}

void
enter_matches(const Stream &stream, const Batch &batch)
{
	stream.launch_blocks(enter_rows, (batch.first_kept_tile - batch.first_map_tile) * TILE_BLOCKS,
	                     0, batch);
}

} // namespace gbm
