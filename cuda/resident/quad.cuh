/*
 * quad.cuh
 *	  Dense bitmaps.  Position p is bit p % 32 of word p / 32.  A thread takes four words.
 */
#ifndef GBM_QUAD_CUH
#define GBM_QUAD_CUH

#include "base/stream.cuh"

namespace gbm
{

using Quad = unsigned __int128;

constexpr uint32_t WORD_ROWS = 32;
constexpr uint32_t QUAD_WORDS = 4;
constexpr uint32_t QUAD_ROWS = QUAD_WORDS * WORD_ROWS;
constexpr uint32_t WARP_WORDS = WARP_THREADS * QUAD_WORDS;
constexpr uint32_t WARP_ROWS = WARP_THREADS * QUAD_ROWS;

/* The quads that a dense bitmap occupies: whole cache lines. */
constexpr uint32_t
dense_stride(uint32_t nrows)
{
	constexpr uint32_t line_quads = Layout::ALIGNMENT / sizeof(Quad);

	return divide_up(nrows, line_quads * QUAD_ROWS) * line_quads;
}

__device__ inline Quad
make_quad(uint32_t w0, uint32_t w1, uint32_t w2, uint32_t w3)
{
	return Quad(uint64_t(w3) << 32 | w2) << 64 | (uint64_t(w1) << 32 | w0);
}

__device__ inline uint32_t
word_of(Quad quad, uint32_t index)
{
	return uint32_t(quad >> index * WORD_ROWS);
}

/* For global memory that the running kernel does not write. */
__device__ inline Quad
load(const Quad *quad)
{
	uint4 words = __ldg(reinterpret_cast<const uint4 *>(quad));

	return make_quad(words.x, words.y, words.z, words.w);
}

__device__ inline uint32_t
load_word(const Quad *bitmap, uint32_t index)
{
	return __ldg(reinterpret_cast<const uint32_t *>(bitmap) + index);
}

/* All ones if the number's lowest bit is set, else all zeros. */
__device__ inline Quad
spread(uint32_t number)
{
	uint32_t word = 0 - (number & 1);

	return make_quad(word, word, word, word);
}

__device__ inline uint32_t
count_rows(Quad rows)
{
	return __popcll(uint64_t(rows)) + __popcll(uint64_t(rows >> 64));
}

/* Of rows that are not empty. */
__device__ inline uint32_t
first_row(Quad rows)
{
	return uint64_t(rows) != 0 ? __ffsll(int64_t(rows)) - 1 : __ffsll(int64_t(rows >> 64)) + 63;
}

/* The rows of the given quad whose positions are below end. */
__device__ inline Quad
rows_before(uint32_t quad, uint32_t end)
{
	uint32_t first = quad * QUAD_ROWS;

	if (end >= first + QUAD_ROWS)
		return ~Quad(0);
	return end <= first ? 0 : (Quad(1) << (end - first)) - 1;
}

/* A word with its low count bits set, for a count from 1 to 32. */
__device__ inline uint32_t
low_bits(uint32_t count)
{
	return ALL_LANES >> (WORD_ROWS - count);
}

} // namespace gbm

#endif
