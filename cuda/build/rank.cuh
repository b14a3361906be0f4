/*
 * rank.cuh
 *	  Dictionaries: each value's rank among the distinct ones.
 */
#ifndef GBM_RANK_CUH
#define GBM_RANK_CUH

#include "base/stream.cuh"

namespace gbm
{

struct SortedValues
{
	Array<uint32_t> order; /* [count]: the values' indexes, ascending by value and then by index */
	Array<uint32_t> heads; /* [count + 1]: 1 where a new value starts in order, else 0 */
};

SortedValues sort_strings(Stream &stream, GbmHost *host, const GbmValues &values);

/* GbmEngine's rank(). */
void rank(Stream &stream, GbmHost *host, const GbmValues &values, GbmRanking &ranking);

} // namespace gbm

#endif
