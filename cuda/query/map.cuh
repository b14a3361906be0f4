/*
 * map.cuh
 *	  Reading a map that an earlier launch has filled.
 */
#ifndef GBM_MAP_CUH
#define GBM_MAP_CUH

#include "query/batch.cuh"

namespace gbm
{

/* Keys out of range read the spare bit.  With no branch, a thread's many probes overlap. */
__device__ inline bool
is_in_map(const Batch &batch, const MapReader &map, uint64_t key, bool is_wanted = true)
{
	uint32_t bit = is_wanted && key < map.limit ? uint32_t(key) : map.nkeys;

	return (__ldg(batch.canvas + map.first_word + bit / WORD_ROWS) >> bit % WORD_ROWS & 1) != 0;
}

/* GBM_NULL_CODE for an absent key. */
__device__ inline uint64_t
code_in_map(const Batch &batch, const MapReader &map, uint64_t key)
{
	return is_in_map(batch, map, key) ? __ldg(batch.map_codes + map.first_code + key)
	                                  : GBM_NULL_CODE;
}

} // namespace gbm

#endif
