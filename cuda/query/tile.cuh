/*
 * tile.cuh
 *	  The matches that filter() left for a block's tile, as words or one by one.
 */
#ifndef GBM_TILE_CUH
#define GBM_TILE_CUH

#include <cub/block/block_scan.cuh>

#include "query/batch.cuh"

namespace gbm
{

/* For kernels that run a block for each output tile. */
struct Tile
{
	__device__ explicit Tile(const Batch &batch)
		: task(batch.tasks[batch.tile_tasks[batch.first_output_tile + blockIdx.x]]),
		  matches(batch.matches + size_t(blockIdx.x) * TILE_QUADS),
		  count(batch.tile_counts[blockIdx.x]),
		  first_quad(batch.first_quad(task, batch.first_output_tile + blockIdx.x))
	{
	}

	__device__ bool has_work_for(Sink sink) const
	{
		return count > 0 && task.sink == sink;
	}

	/*
	 * Calls visit(position, rank in the tile) for each match.  The block first lists the matches,
	 * so that all lanes are busy however few those are.  All threads must call.
	 */
	template <typename Visit>
	__device__ void for_each_match(Visit visit) const
	{
		using Scan = cub::BlockScan<uint32_t, BLOCK_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
		constexpr uint32_t capacity = BLOCK_THREADS * WORD_ROWS;
		__shared__ typename Scan::TempStorage scratch;
		__shared__ uint16_t list[capacity];

		/* Matches that fit the list are taken in one round, others in four. */
		uint32_t thread_words = count <= capacity ? QUAD_WORDS : 1;
		uint32_t done = 0;

		for (uint32_t word = threadIdx.x * thread_words; word < TILE_WORDS;
		     word += BLOCK_THREADS * thread_words)
		{
			Quad rows = count <= capacity ? load(matches + threadIdx.x) : load_word(matches, word);
			uint32_t place = 0;
			uint32_t listed = 0;

			Scan(scratch).ExclusiveSum(count_rows(rows), place, listed);
#pragma unroll
			for (uint32_t w = 0; w < QUAD_WORDS; w++)
				for (uint32_t bits = word_of(rows, w); bits != 0; bits &= bits - 1)
					list[place++] = uint16_t((word + w) * WORD_ROWS + __ffs(bits) - 1);
			__syncthreads();
			for (uint32_t i = threadIdx.x; i < listed; i += BLOCK_THREADS)
				visit(first_quad * QUAD_ROWS + list[i], done + i);
			done += listed;
			__syncthreads();
		}
	}

	const Task &task;
	const Quad *matches;
	uint32_t count;
	uint32_t first_quad;
};

} // namespace gbm

#endif
