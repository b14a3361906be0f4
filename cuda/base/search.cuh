/*
 * search.cuh
 *	  Binary search, by one thread and by a warp.
 *
 * The first two return the first index in [begin, end) that fails the test, or end.  The indexes
 * that pass must all come before those that fail.
 */
#ifndef GBM_SEARCH_CUH
#define GBM_SEARCH_CUH

#include "base/stream.cuh"

namespace gbm
{

template <typename Test>
__device__ uint32_t
first_failing(uint32_t begin, uint32_t end, Test passes)
{
	while (begin < end)
	{
		uint32_t middle = begin + (end - begin) / 2;

		if (passes(middle))
			begin = middle + 1;
		else
			end = middle;
	}
	return begin;
}

/* All lanes search together, so that one round of loads decides five levels of the search. */
template <typename Test>
__device__ uint32_t
warp_first_failing(uint32_t begin, uint32_t end, Test passes)
{
	while (begin < end)
	{
		uint32_t step = divide_up(end - begin, WARP_THREADS);
		uint32_t mine = begin + lane() * step + (step - 1);

		begin += step * __popc(__ballot_sync(ALL_LANES, mine < end && passes(mine)));
		end = min(end, begin + (step - 1));
	}
	return begin;
}

/*
 * How many edges are at or below each code.  The counts must start as zeros.  The searches run in
 * step, so their loads overlap.
 */
template <uint32_t N>
__device__ void
count_edges(const uint64_t *edges, uint32_t nedges, const uint64_t (&codes)[N],
            uint32_t (&counts)[N])
{
	for (uint32_t span = nedges + 1; span > 1; span -= span / 2)
#pragma unroll
		for (uint32_t i = 0; i < N; i++)
			if (__ldg(edges + (counts[i] + span / 2 - 1)) <= codes[i])
				counts[i] += span / 2;
}

} // namespace gbm

#endif
