/*
 * sparse.cuh
 *	  Reading WAH words on the GPU, from any place in a bitmap.
 *
 * The sparse bitmaps of a set lie end to end, and are cut into pieces of 32 words, one for each
 * lane of a warp.  A piece's checkpoint is all that is needed to decode it, so many short bitmaps
 * share a warp and a long one is spread over many.
 */
#ifndef GBM_SPARSE_CUH
#define GBM_SPARSE_CUH

#include <cub/warp/warp_scan.cuh>

#include "resident/resident.cuh"
#include "base/search.cuh"

namespace gbm
{

/* A WAH word, with the group at which it starts. */
struct PlacedWord
{
	uint32_t word;
	uint32_t group;
};

/* The words [first_word, end_word) of a dense bitmap.  The first of them is words[0]. */
struct Canvas
{
	uint32_t *words;
	uint32_t first_word;
	uint32_t end_word;

	__device__ void set(uint32_t index, uint32_t bits) const
	{
		if (bits != 0 && index >= first_word && index < end_word)
			atomicOr(&words[index - first_word], bits);
	}
};

__device__ inline uint32_t
groups_in(uint32_t word)
{
	return (word & GBM_FILL_FLAG) != 0 ? word & GBM_FILL_COUNT_MASK : 1;
}

/* The whole warp sets the positions [begin, end). */
__device__ inline void
paint_range(Canvas canvas, uint32_t begin, uint32_t end)
{
	uint32_t end_word = min(divide_up(end, WORD_ROWS), canvas.end_word);

	for (uint32_t w = max(begin / WORD_ROWS, canvas.first_word) + lane(); w < end_word;
	     w += WARP_THREADS)
	{
		uint32_t from_begin = w == begin / WORD_ROWS ? ALL_LANES << begin % WORD_ROWS : ALL_LANES;

		canvas.set(w, from_begin & low_bits(min(end - w * WORD_ROWS, WORD_ROWS)));
	}
}

/*
 * Each lane ORs its word into its canvas.  Canvases may differ in their address only.  All lanes
 * must call; those with nothing to paint pass the word 0.
 */
__device__ inline void
paint(Canvas canvas, PlacedWord placed)
{
	constexpr uint32_t one_fill = GBM_FILL_FLAG | GBM_FILL_ONES;
	uint32_t begin = placed.group * GBM_GROUP_BITS;
	uint32_t end = begin + groups_in(placed.word) * GBM_GROUP_BITS;

	if ((placed.word & GBM_FILL_FLAG) == 0)
	{
		uint64_t bits = uint64_t(placed.word) << begin % WORD_ROWS;

		canvas.set(begin / WORD_ROWS, uint32_t(bits));
		canvas.set(begin / WORD_ROWS + 1, uint32_t(bits >> 32));
	}
	for (uint32_t fills = __ballot_sync(ALL_LANES, (placed.word & one_fill) == one_fill);
	     fills != 0; fills &= fills - 1)
	{
		int owner = __ffs(fills) - 1;
		uint64_t address = __shfl_sync(ALL_LANES, reinterpret_cast<uint64_t>(canvas.words), owner);
		Canvas owners{reinterpret_cast<uint32_t *>(address), canvas.first_word, canvas.end_word};

		paint_range(owners, __shfl_sync(ALL_LANES, begin, owner),
		            __shfl_sync(ALL_LANES, end, owner));
	}
}

/* Gives each lane its word of a piece, or the word 0 if that lies outside the span. */
__device__ inline PlacedWord
decode_piece(const SparseSpan &span, uint32_t piece)
{
	using Scan = cub::WarpScan<uint32_t>;
	__shared__ Scan::TempStorage scratch[BLOCK_WARPS];

	uint32_t index = piece * PIECE_WORDS + lane();
	uint32_t word = index < span.end ? __ldg(&span.words[index]) : 0;
	Checkpoint checkpoint = span.checkpoints[piece];
	uint32_t before = 0;

	Scan(scratch[threadIdx.x / WARP_THREADS]).ExclusiveSum(groups_in(word), before);

	/* Groups count from the start of the word's bitmap, if that is in this piece. */
	uint32_t heads = checkpoint.heads & low_bits(lane() + 1);
	uint32_t before_head = __shfl_sync(ALL_LANES, before, heads != 0 ? 31 - __clz(heads) : 0);

	return {index >= span.begin ? word : 0,
	        heads != 0 ? before - before_head : checkpoint.group + before};
}

/*
 * The given quad of one sparse bitmap.  All lanes must call, with the consecutive quads of a warp.
 * They search the checkpoints for their rows, and decode only the pieces that reach into those.
 */
__device__ inline Quad
probe(const SparseSpan &bitmap, uint32_t quad)
{
	__shared__ uint4 quads[BLOCK_THREADS];

	uint32_t first_word = (quad - lane()) * QUAD_WORDS;
	uint32_t first_group = first_word * WORD_ROWS / GBM_GROUP_BITS;
	uint32_t end_group = GBM_GROUP_COUNT((first_word + WARP_WORDS) * WORD_ROWS);
	uint32_t end_piece = bitmap.end_piece();
	auto starts_in_time = [&](uint32_t p) { return bitmap.checkpoints[p].group <= first_group; };
	uint32_t piece = warp_first_failing(bitmap.first_piece() + 1, end_piece, starts_in_time) - 1;
	Canvas canvas{reinterpret_cast<uint32_t *>(&quads[threadIdx.x - lane()]), first_word,
	              first_word + WARP_WORDS};

	quads[threadIdx.x] = make_uint4(0, 0, 0, 0);
	__syncwarp();
	do
		paint(canvas, decode_piece(bitmap, piece));
	while (++piece < end_piece && bitmap.checkpoints[piece].group < end_group);
	__syncwarp();

	uint4 words = quads[threadIdx.x];

	return make_quad(words.x, words.y, words.z, words.w);
}

} // namespace gbm

#endif
