/*
 * unite.cu
 *	  ORs many sparse bitmaps into a dense one, for a leaf over many elements of an array column.
 */
#include "batch.cuh"

#include "sparse.cuh"

namespace gbm
{

static __global__ void
paint_spans(Batch batch)
{
	uint32_t index = blockIdx.x * BLOCK_WARPS + threadIdx.x / WARP_THREADS;

	if (index >= batch.nunion_jobs)
		return;

	UnionJob job = batch.union_jobs[index];
	Canvas canvas{batch.canvas + job.first_word, 0, job.nwords};

	for (uint32_t piece = job.span.begin / PIECE_WORDS; piece * PIECE_WORDS < job.span.end; piece++)
		paint(canvas, decode_piece(job.span, piece));
}

void
unite(const Stream &stream, const Batch &batch)
{
	stream.launch_blocks(paint_spans, divide_up(batch.nunion_jobs, BLOCK_WARPS), 0, batch);
}

} // namespace gbm
