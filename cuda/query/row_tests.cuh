/*
 * row_tests.cuh
 *	  The filter's tests that need each row's own value: the probe of a map, and any condition on
 *	  computed columns.
 */
#ifndef GBM_ROW_TESTS_CUH
#define GBM_ROW_TESTS_CUH

#include "query/value.cuh"

namespace gbm
{

/* Picking out the codes of so many rows takes fewer instructions than transposing all 32. */
constexpr int FEW_ROWS = 6;

/*
 * Calls test(word's number, its rows) for each word that has rows, and returns what passed.  All
 * lanes must call, with the consecutive quads of a warp.  They trade words, so that neighbouring
 * lanes read neighbouring words of each slice.
 */
template <typename Test>
__device__ Quad
test_by_words(uint4 *quads, uint32_t quad, Quad rows, Test test)
{
	uint32_t *words = reinterpret_cast<uint32_t *>(&quads[threadIdx.x - lane()]);
	uint32_t first_word = (quad - lane()) * QUAD_WORDS;

	quads[threadIdx.x] =
		make_uint4(word_of(rows, 0), word_of(rows, 1), word_of(rows, 2), word_of(rows, 3));
	__syncwarp();
#pragma unroll 1
	for (uint32_t w = lane(); w < WARP_WORDS; w += WARP_THREADS)
	{
		if (words[w] != 0)
			words[w] = test(first_word + w, words[w]);
		__syncwarp();
	}

	uint4 passed = quads[threadIdx.x];

	return make_quad(passed.x, passed.y, passed.z, passed.w);
}

/* The code's bit in the map, as the lowest of the result. */
template <bool HAS_KEYS>
__device__ uint32_t
probe_code(const uint32_t *words, const MapTest &test, uint32_t code, bool is_wanted)
{
	if (!HAS_KEYS)
		return probe_map(words, test.map, code + uint32_t(test.constant), is_wanted);
	is_wanted = is_wanted && code < uint32_t(test.stored.ncodes);
	return probe_map(words, test.map,
	                 __ldg(test.stored.keys + (is_wanted ? code : 0)) + test.constant, is_wanted);
}

/* These two take a word of each slice, and tell which of its rows have their key in the map. */
template <bool HAS_KEYS, uint32_t BITS>
__device__ uint32_t
probe_few_rows(const uint32_t *words, const MapTest &test, const uint32_t (&slices)[BITS],
               uint32_t rows)
{
	uint32_t found = 0;

	while (rows != 0)
	{
		uint32_t above = __clz(rows);
		uint32_t row = WORD_ROWS - 1 - above;
		uint32_t code = 0;

#pragma unroll
		for (uint32_t s = BITS; s-- > 0;)
			code = __funnelshift_l(slices[s] << above, code, 1);
		found |= (probe_code<HAS_KEYS>(words, test, code, true) & 1) << row;
		rows ^= 1u << row;
	}
	return found;
}

template <bool HAS_KEYS, uint32_t BITS>
__device__ uint32_t
probe_all_rows(const uint32_t *words, const MapTest &test, uint32_t (&slices)[BITS], uint32_t rows)
{
	uint32_t found = 0;

	transpose_squares(slices);
#pragma unroll
	for (uint32_t row = 0; row < WORD_ROWS; row++)
	{
		uint32_t code = slices[row % BITS] >> row / BITS * BITS & low_bits(BITS);
		bool is_wanted = (rows & 1u << row) != 0;

		found = __funnelshift_r(found, probe_code<HAS_KEYS>(words, test, code, is_wanted), 1);
	}
	return found;
}

/*
 * The column has at most BITS slices, which are read past the first-level cache, so that they do
 * not push the map's bits out of it.  Lanes take the same way, lest the warp run both.
 */
template <uint32_t BITS, bool HAS_KEYS>
__device__ uint32_t
probe_word(const Batch &batch, const MapTest &test, uint32_t word, uint32_t rows)
{
	const Slices &column = test.stored.slices;
	const uint32_t *bitmaps = reinterpret_cast<const uint32_t *>(column.bitmaps);
	const uint32_t *words = batch.canvas + test.map.first_word;
	uint32_t slices[BITS];

#pragma unroll
	for (uint32_t s = 0; s < BITS; s++, word += column.stride * QUAD_WORDS)
		slices[s] = s < column.count ? __ldcg(bitmaps + word) : 0;
	return __all_sync(__activemask(), __popc(rows) <= FEW_ROWS)
	           ? probe_few_rows<HAS_KEYS>(words, test, slices, rows)
	           : probe_all_rows<HAS_KEYS>(words, test, slices, rows);
}

__device__ inline uint32_t
probe_word(const Batch &batch, const MapTest &test, uint32_t word, uint32_t rows)
{
	bool has_keys = test.stored.keys != nullptr;

	if (test.stored.slices.count <= WORD_ROWS / 2)
		return has_keys ? probe_word<WORD_ROWS / 2, true>(batch, test, word, rows)
		                : probe_word<WORD_ROWS / 2, false>(batch, test, word, rows);
	return has_keys ? probe_word<WORD_ROWS, true>(batch, test, word, rows)
	                : probe_word<WORD_ROWS, false>(batch, test, word, rows);
}

__device__ inline uint32_t
judge_word(const Batch &batch, TermSpan condition, uint32_t word, uint32_t rows)
{
	uint32_t found = 0;

#pragma unroll 1
	for (uint32_t row = 0; row < BYTE_ROWS; row++)
	{
		if ((rows >> row & LOW_BIT_OF_BYTES) == 0)
			continue;

		Values<WORD_BYTES> top = {};
		uint32_t truths = run_terms(batch, condition, word * WORD_ROWS + row, top);

#pragma unroll
		for (uint32_t i = 0; i < WORD_BYTES; i++)
			found |= (truths >> i & 1) << (row + i * BYTE_ROWS);
	}
	return found;
}

/* For Op::MAPPED and Op::CONDITION.  All lanes must call, with the consecutive quads of a warp. */
__device__ inline Quad
rows_by_value(const Batch &batch, const Step &step, uint32_t quad, Quad rows)
{
	__shared__ uint4 quads[BLOCK_THREADS];

	if (step.op == Op::CONDITION)
		return test_by_words(quads, quad, rows,
		                     [&](uint32_t word, uint32_t own)
		                     { return judge_word(batch, step.condition, word, own); });

	MapTest test = batch.map_tests[step.map_test];

	return test_by_words(quads, quad, without_nulls(test.stored.slices, quad, rows),
	                     [&](uint32_t word, uint32_t own)
	                     { return probe_word(batch, test, word, own); });
}

} // namespace gbm

#endif
