/*
 * sort.cuh
 *	  Stable radix sort of keys with 32-bit values.
 */
#ifndef GBM_SORT_CUH
#define GBM_SORT_CUH

#include "base/stream.cuh"

namespace gbm
{

/*
 * Sorts by the keys' low key_bits bits.  Key is uint32_t or uint64_t.  The arrays have one size,
 * and may come back at other addresses.
 */
template <typename Key>
void sort_pairs(Stream &stream, Array<Key> &keys, Array<uint32_t> &values, uint32_t key_bits);

/* The numbers from 0 to count - 1. */
Array<uint32_t> sequence(Stream &stream, uint32_t count);

} // namespace gbm

#endif
