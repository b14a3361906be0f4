/*
 * cells.cu
 *	  Counts and summaries in the general case: threads decode the matches and find their cells.
 *
 * This serves computed columns, axes with edges, sums through a dictionary, and cells too many for
 * the other kernels.
 */
#include "query/batch.cuh"

#include "query/axes.cuh"
#include "query/block_cells.cuh"
#include "query/tile.cuh"

namespace gbm
{
namespace
{

/* Tiles with more matches than this are read word by word, without a list. */
constexpr uint32_t MAX_LISTED_MATCHES = TILE_ROWS / 4;

/* How many blocks that list should fit on a multiprocessor.  Turing's takes 1,024 threads. */
#if __CUDA_ARCH__ >= 800
constexpr uint32_t LISTING_BLOCKS = 5;
#else
constexpr uint32_t LISTING_BLOCKS = 4;
#endif

__device__ GbmSummary
summary_of(const Measure &measure, uint64_t code)
{
	GbmSummary summary = {};

	/* NULL too is past every code. */
	if (code >= measure.column.ncodes)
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

/* Adds each row position + BYTE_ROWS * i for which that bit of rows is set. */
template <bool COMPUTES, uint32_t N>
__device__ void
add_rows(const Batch &batch, const Task &task, const BlockCells<true> &totals, uint32_t position,
         uint32_t rows)
{
	uint32_t cells[N] = {};

	for (uint32_t a = 0; a < task.naxes; a++)
		apply_axis<COMPUTES>(batch, batch.axes[task.first_axis + a], position, rows, cells);
#pragma unroll
	for (uint32_t i = 0; i < N; i++)
		if ((rows >> i * BYTE_ROWS & 1) != 0 && totals.first_measure == 0)
			totals.count_row(cells[i]);

	for (uint32_t m = 0; m < totals.nmeasures; m++)
	{
		Measure measure = batch.measures[task.first_measure + totals.first_measure + m];
		uint64_t codes[N];

		read_column<COMPUTES>(batch, measure.column, position, codes);
#pragma unroll
		for (uint32_t i = 0; i < N; i++)
			if ((rows >> i * BYTE_ROWS & 1) != 0)
				totals.summarise(cells[i], m, summary_of(measure, codes[i]));
	}
}

template <bool COMPUTES>
__device__ void
add_words(const Batch &batch, const Tile &tile, const BlockCells<true> &totals)
{
	for (uint32_t word = threadIdx.x; word < TILE_WORDS; word += BLOCK_THREADS)
	{
		uint32_t matches = load_word(tile.matches, word);
		uint32_t first = tile.first_quad * QUAD_ROWS + word * WORD_ROWS;

		for (uint32_t row = 0; row < BYTE_ROWS; row++)
		{
			if ((matches >> row & LOW_BIT_OF_BYTES) != 0)
				add_rows<COMPUTES, WORD_BYTES>(batch, tile.task, totals, first + row,
				                               matches >> row);
			__syncwarp();
		}
	}
}

/*
 * Each case has a kernel of its own, to run with no more registers than it needs.  Listed matches
 * mostly wait for memory, and gain from every further block that fits beside them.
 */
template <bool COMPUTES, bool LISTS>
__global__ void
__launch_bounds__(BLOCK_THREADS, LISTS      ? LISTING_BLOCKS
                                 : COMPUTES ? 3
                                            : 4) gather_tiles(Batch batch)
{
	Tile tile(batch);
	uint32_t first_measure = 0;

	if (!tile.has_work_for(COMPUTES ? Sink::COMPUTED_CELLS : Sink::CELLS) ||
	    (tile.count <= MAX_LISTED_MATCHES) != LISTS)
		return;
	do
	{
		BlockCells<true> totals(batch, tile.task, first_measure);

		if constexpr (LISTS)
			tile.for_each_match([&](uint32_t position, uint32_t)
			                    { add_rows<COMPUTES, 1>(batch, tile.task, totals, position, 1); });
		else
			add_words<COMPUTES>(batch, tile, totals);
		totals.finish();
		first_measure += totals.nmeasures;
	} while (first_measure < tile.task.nmeasures);
}

} // namespace

void
gather_cells(const Stream &stream, const Batch &batch, size_t shared_bytes)
{
	for (auto kernel : {gather_tiles<false, true>, gather_tiles<false, false>})
		stream.launch_blocks(kernel, batch.output_tiles(), with_cell_cache(shared_bytes), batch);
}

void
compute_cells(const Stream &stream, const Batch &batch, size_t shared_bytes)
{
	for (auto kernel : {gather_tiles<true, true>, gather_tiles<true, false>})
		stream.launch_blocks(kernel, batch.output_tiles(), with_cell_cache(shared_bytes), batch);
}

} // namespace gbm
