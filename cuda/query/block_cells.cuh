/*
 * block_cells.cuh
 *	  A block's running counts and summaries for the cells of its task.
 *
 * They gather in shared memory and go to the result once, so that blocks seldom contend.  Measures
 * too many for that take several rounds.  Cells too many go straight to the result, but for the
 * counts of those that find room in a small cache.  Frequent cells mostly come first, and would
 * otherwise have the whole card queue at a few addresses.
 */
#ifndef GBM_BLOCK_CELLS_CUH
#define GBM_BLOCK_CELLS_CUH

#include "query/batch.cuh"

namespace gbm
{

/* GbmSummary summaries[ncells][nmeasures][ncopies], and then uint32_t counts[ncells][ncopies]. */
extern __shared__ uint64_t shared_cell_memory[];

/* Or else the cache.  A cell has one place in it, which stays with the first that takes it. */
constexpr uint32_t CACHED_CELL_BITS = 10;
constexpr uint32_t CACHED_CELLS = 1u << CACHED_CELL_BITS;

struct CellCache
{
	uint32_t cells[CACHED_CELLS]; /* GBM_NONE where free */
	uint32_t counts[CACHED_CELLS];
};

/* What to launch a kernel with if it adds by rows, given the most that its tasks' copies take. */
inline size_t
with_cell_cache(size_t shared_bytes)
{
	return std::max(shared_bytes, sizeof(CellCache));
}

__device__ inline void
add_global(uint64_t &total, uint64_t amount)
{
	if (amount != 0)
		atomicAdd(reinterpret_cast<unsigned long long *>(&total), amount);
}

/* Shared memory adds only 32 bits natively.  The total is right once all threads are done. */
__device__ inline void
add_shared(uint64_t &total, uint64_t amount)
{
	uint32_t *halves = reinterpret_cast<uint32_t *>(&total);
	uint32_t low = uint32_t(amount);
	uint32_t high = uint32_t(amount >> 32);

	if (low != 0 && atomicAdd(&halves[0], low) > ~low)
		high++;
	if (high != 0)
		atomicAdd(&halves[1], high);
}

/* A maximum seldom rises, so look first.  A stale value costs only a needless atomic. */
__device__ inline void
raise(uint64_t &maximum, uint64_t candidate)
{
	if (candidate != 0 && candidate > *static_cast<volatile uint64_t *>(&maximum))
		atomicMax(reinterpret_cast<unsigned long long *>(&maximum), candidate);
}

template <void add(uint64_t &, uint64_t)>
__device__ void
merge_summary(GbmSummary &total, const GbmSummary &part)
{
	add(total.count, part.count);
	add(total.sum_low, part.sum_low);
	add(total.sum_high, part.sum_high);
	raise(total.min_complement, part.min_complement);
	raise(total.max, part.max);
}

/*
 * The cell of the rows that have the given bits in the task's planes.  GBM_NONE if there is no such
 * code, which only a damaged blob can make a row have.
 */
__device__ inline uint32_t
cell_of_pattern(const Batch &batch, const Task &task, uint32_t pattern)
{
	uint32_t cell = 0;
	uint32_t weight = 1;

	for (uint32_t a = task.naxes; a-- > 0;)
	{
		const Axis &axis = batch.axes[task.first_axis + a];
		uint32_t code = pattern & ((1u << axis.column.slices.count) - 1);
		bool is_null = false;

		pattern >>= axis.column.slices.count;
		if (axis.column.slices.nulls != nullptr)
		{
			is_null = (pattern & 1) != 0;
			pattern >>= 1;
		}
		if (!is_null && code >= axis.nbuckets - 1)
			return GBM_NONE;
		cell += weight * (is_null ? axis.nbuckets - 1 : code);
		weight *= axis.nbuckets;
	}
	return cell;
}

/*
 * For one round of measures, from first_measure on, which it numbers from 0.  All threads of a
 * block must construct it, and call finish().  A kernel that adds whole warps, not BY_ROWS, has one
 * round and one copy at most, and is quicker for knowing it.
 */
template <bool BY_ROWS>
class BlockCells
{
public:
	__device__ BlockCells(const Batch &batch, const Task &task, uint32_t first_measure)
		: first_measure(first_measure),
		  nmeasures(BY_ROWS ? min(task.round_measures, task.nmeasures - first_measure)
	                        : task.nmeasures),
		  ncopies(BY_ROWS ? task.ncopies : task.ncopies != 0), ncells(task.ncells),
		  task_measures(task.nmeasures), counts(batch.counts + task.first_cell),
		  summaries(batch.summaries + task.first_summary + first_measure)
	{
		if (BY_ROWS && ncopies == 0)
			clear_cache();
		if (ncopies == 0)
			return;
		for (uint32_t i = threadIdx.x; i < ncells * nmeasures * ncopies; i += BLOCK_THREADS)
			shared_summaries()[i] = {};
		for (uint32_t i = threadIdx.x; i < ncells * ncopies; i += BLOCK_THREADS)
			shared_counts()[i] = 0;
		__syncthreads();
	}

	__device__ void count(uint32_t cell, uint32_t nrows) const
	{
		if (ncopies > 0)
			atomicAdd(&shared_counts()[own_copy(cell)], nrows);
		else if (!BY_ROWS || !count_in_cache(cell, nrows))
			add_global(counts[cell], nrows);
	}

	__device__ void count_row(uint32_t cell) const
	{
		if (ncopies > 0)
		{
			atomicAdd(&shared_counts()[own_copy(cell)], 1);
			return;
		}
		if (count_in_cache(cell, 1))
			return;

		/* Clustered rows would otherwise queue at one address. */
		uint32_t peers = __match_any_sync(__activemask(), cell);

		if (lane() == uint32_t(__ffs(peers) - 1))
			add_global(counts[cell], __popc(peers));
	}

	__device__ void summarise(uint32_t cell, uint32_t measure, const GbmSummary &part) const
	{
		if (ncopies > 0)
			merge_summary<add_shared>(shared_summaries()[own_copy(cell * nmeasures + measure)],
			                          part);
		else
			merge_summary<add_global>(summaries[cell * task_measures + measure], part);
	}

	/* The shared memory is free for the next round when this returns. */
	__device__ void finish() const
	{
		if (BY_ROWS && ncopies == 0)
			flush_cache();
		if (ncopies == 0)
			return;
		__syncthreads();
		for (uint32_t i = threadIdx.x; i < ncells * nmeasures; i += BLOCK_THREADS)
		{
			GbmSummary total = {};

			for (uint32_t copy = 0; copy < ncopies; copy++)
				add_summary(total, shared_summaries()[i * ncopies + copy]);
			merge_summary<add_global>(
				summaries[BY_ROWS ? i / nmeasures * task_measures + i % nmeasures : i], total);
		}
		for (uint32_t i = threadIdx.x; i < ncells; i += BLOCK_THREADS)
		{
			uint32_t total = 0;

			for (uint32_t copy = 0; copy < ncopies; copy++)
				total += shared_counts()[i * ncopies + copy];
			add_global(counts[i], total);
		}
		if (BY_ROWS)
			__syncthreads();
	}

	const uint32_t first_measure;
	const uint32_t nmeasures;

private:
	__device__ static CellCache &cache()
	{
		return *reinterpret_cast<CellCache *>(shared_cell_memory);
	}

	__device__ void clear_cache() const
	{
		for (uint32_t i = threadIdx.x; i < CACHED_CELLS; i += BLOCK_THREADS)
		{
			cache().cells[i] = GBM_NONE;
			cache().counts[i] = 0;
		}
		__syncthreads();
	}

	__device__ bool count_in_cache(uint32_t cell, uint32_t nrows) const
	{
		uint32_t place = cell * 0x9E3779B1u >> (32 - CACHED_CELL_BITS);
		uint32_t owner = *static_cast<volatile uint32_t *>(&cache().cells[place]);

		/* A place that is taken never changes, so a plain look mostly suffices. */
		if (owner == GBM_NONE)
			owner = atomicCAS(&cache().cells[place], GBM_NONE, cell);
		if (owner != GBM_NONE && owner != cell)
			return false;
		atomicAdd(&cache().counts[place], nrows);
		return true;
	}

	/* Without copies there is only one round, so nothing writes the cache again. */
	__device__ void flush_cache() const
	{
		__syncthreads();
		for (uint32_t i = threadIdx.x; i < CACHED_CELLS; i += BLOCK_THREADS)
			if (cache().cells[i] != GBM_NONE)
				add_global(counts[cache().cells[i]], cache().counts[i]);
	}

	__device__ uint32_t own_copy(uint32_t item) const
	{
		return BY_ROWS ? item * ncopies + (threadIdx.x & (ncopies - 1)) : item;
	}

	__device__ GbmSummary *shared_summaries() const
	{
		return reinterpret_cast<GbmSummary *>(shared_cell_memory);
	}

	__device__ uint32_t *shared_counts() const
	{
		return reinterpret_cast<uint32_t *>(shared_summaries() + ncells * nmeasures * ncopies);
	}

	uint32_t ncopies;
	uint32_t ncells;
	uint32_t task_measures;
	uint64_t *counts;
	GbmSummary *summaries;
};

} // namespace gbm

#endif
