/*
 * cells.cu
 *	  Counts and summaries in the general case: a thread decodes each match and finds its cell.
 *
 * This serves axes with edges, sums through a dictionary, and cells too many for the other kernels.
 */
#include "batch.cuh"

#include "search.cuh"
#include "slices.cuh"
#include "tally.cuh"
#include "tile.cuh"

namespace gbm
{
namespace
{

/* GBM_NONE for a code that the column cannot have. */
__device__ uint32_t
bucket_of(const Batch &batch, const Axis &axis, uint64_t code)
{
	const uint64_t *edges = batch.tables + axis.first_edge;

	if (code == GBM_NULL_CODE)
		return axis.nbuckets - 1;
	if (axis.has_edges)
		return first_failing(0, axis.nbuckets - 2,
		                     [=](uint32_t e) { return __ldg(edges + e) <= code; });
	return code < axis.nbuckets - 1 ? uint32_t(code) : GBM_NONE;
}

__device__ GbmSummary
summary_of(const Measure &measure, uint64_t code)
{
	GbmSummary summary = {};

	/* NULL too is past every code. */
	if (code >= measure.ncodes)
		return summary;
	summary.count = 1;
	if ((measure.flags & GBM_MEASURE_SUM) != 0)
	{
		uint64_t value = measure.keys != nullptr ? measure.keys[code] : code;

		summary.sum_low = uint32_t(value);
		summary.sum_high = value >> 32;
	}
	if ((measure.flags & GBM_MEASURE_MIN) != 0)
		summary.min_complement = ~code;
	if ((measure.flags & GBM_MEASURE_MAX) != 0)
		summary.max = code;
	return summary;
}

__global__ void
__launch_bounds__(BLOCK_THREADS) gather_tiles(Batch batch)
{
	Tile tile(batch);

	if (!tile.has_work_for(Sink::CELLS))
		return;

	const Axis *axes = batch.axes + tile.task.first_axis;
	const Measure *measures = batch.measures + tile.task.first_measure;
	Tally tally(batch, tile.task);

	tile.for_each_match(
		[&](uint32_t position, uint32_t)
		{
			uint32_t cell = 0;

			for (uint32_t a = 0; a < batch.task_axes; a++)
			{
				uint32_t bucket = bucket_of(batch, axes[a], code_at(axes[a].column, position));

				if (bucket == GBM_NONE)
					return;
				cell = cell * axes[a].nbuckets + bucket;
			}
			tally.count_row(cell);
			for (uint32_t m = 0; m < batch.task_measures; m++)
				tally.summarise(cell, m,
			                    summary_of(measures[m], code_at(measures[m].column, position)));
		});
	tally.finish();
}

} // namespace

void
gather_cells(const Stream &stream, const Batch &batch, size_t shared_bytes)
{
	stream.launch_blocks(gather_tiles, batch.output_tiles(), shared_bytes, batch);
}

} // namespace gbm
