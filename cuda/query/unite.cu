/*
 * unite.cu
 *	  ORs many sparse bitmaps into a dense one, for a leaf over many elements of an array column.
 */
#include "query/batch.cuh"

#include "resident/sparse.cuh"

namespace gbm
{

static __global__ void
paint_spans(Batch batch)
{
	uint32_t warp = blockIdx.x * BLOCK_WARPS + threadIdx.x / WARP_THREADS;
	auto starts_in_time = [&](uint32_t j) { return batch.unions[j].first_warp <= warp; };

	if (warp >= batch.nunion_warps)
		return;

	Union operand = batch.unions[warp_first_failing(1, batch.nunions, starts_in_time) - 1];
	Canvas canvas{batch.canvas + operand.first_word, 0, operand.nwords};
	uint32_t first = operand.span.first_piece() + (warp - operand.first_warp) * UNION_WARP_PIECES;

	for (uint32_t piece = first; piece < min(first + UNION_WARP_PIECES, operand.span.end_piece());
	     piece++)
		paint(canvas, decode_piece(operand.span, piece));
}

void
unite(const Stream &stream, const Batch &batch)
{
	stream.launch_blocks(paint_spans, divide_up(batch.nunion_warps, BLOCK_WARPS), 0, batch);
}

} // namespace gbm
