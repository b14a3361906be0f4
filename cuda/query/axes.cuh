/*
 * axes.cuh
 *	  Finding the cells of single rows.
 */
#ifndef GBM_AXES_CUH
#define GBM_AXES_CUH

#include "query/value.cuh"

namespace gbm
{

/* Refines the rows' cells by one axis.  Drops a row whose code the column cannot have. */
template <bool COMPUTES, uint32_t N>
__device__ void
apply_axis(const Batch &batch, Axis axis, uint32_t position, uint32_t &rows, uint32_t (&cells)[N])
{
	uint64_t codes[N];
	uint32_t buckets[N] = {};

	read_column<COMPUTES>(batch, axis.column, position, codes);
	if (axis.has_edges)
		count_edges(batch.tables + axis.first_edge, axis.nbuckets - 2, codes, buckets);
#pragma unroll
	for (uint32_t i = 0; i < N; i++)
	{
		if (codes[i] == GBM_NULL_CODE)
			buckets[i] = axis.nbuckets - 1;
		else if (!axis.has_edges && codes[i] < axis.nbuckets - 1)
			buckets[i] = uint32_t(codes[i]);
		else if (!axis.has_edges)
			rows &= ~(1u << i * BYTE_ROWS);
		cells[i] = cells[i] * axis.nbuckets + buckets[i];
	}
}

} // namespace gbm

#endif
