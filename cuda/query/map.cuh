/*
 * map.cuh
 *	  Reading a map that an earlier launch has filled.
 */
#ifndef GBM_MAP_CUH
#define GBM_MAP_CUH

#include "query/batch.cuh"

namespace gbm
{

/*
 * The key's bit, as the lowest of the result.  Keys that are out of range or not wanted read the
 * spare bit.  With no branch, a thread's many probes overlap.
 */
template <typename Key>
__device__ uint32_t
probe_map(const uint32_t *words, const MapReader &map, Key key, bool is_wanted)
{
	uint32_t bit = is_wanted && key < map.limit ? uint32_t(key) : map.nkeys;

	return __funnelshift_r(__ldg(words + bit / WORD_ROWS), 0, bit);
}

__device__ inline bool
is_in_map(const Batch &batch, const MapReader &map, uint64_t key)
{
	return (probe_map(batch.canvas + map.first_word, map, key, true) & 1) != 0;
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
