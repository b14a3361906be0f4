/*
 * slices.cuh
 *	  Reading a column's codes from its slices: compared in place, or decoded.
 */
#ifndef GBM_SLICES_CUH
#define GBM_SLICES_CUH

#include "resident/resident.cuh"

namespace gbm
{

/* A thread has this many loads in flight, which is what it takes to keep the memory busy. */
constexpr uint32_t LOAD_BATCH = 4;

/* Slices past the last read as zeros, as those bits of a code are. */
__device__ inline Quad
load_slice(const Slices &column, uint32_t slice, uint32_t quad)
{
	return slice < column.count ? load(column.bitmaps + (slice * column.stride + quad)) : 0;
}

__device__ inline Quad
without_nulls(const Slices &column, uint32_t quad, Quad rows)
{
	return column.nulls != nullptr && rows != 0 ? rows & ~load(column.nulls + quad) : rows;
}

__device__ inline Quad
majority(Quad a, Quad b, Quad c)
{
	return (a & b) | (c & (a | b));
}

/*
 * Those of the rows whose code is from first to last.  The comparisons ripple up from the lowest
 * slice like the carry of a subtraction, at one instruction for each bound and word.
 */
__device__ inline Quad
rows_in_range(Slices column, uint64_t first, uint64_t last, uint32_t quad, Quad rows)
{
	bool is_point = first == last;
	Quad at_least = ~Quad(0);
	Quad at_most = ~Quad(0);

	rows = without_nulls(column, quad, rows);
	for (uint32_t s = 0; s < column.count && rows != 0; s += LOAD_BATCH)
	{
		Quad slices[LOAD_BATCH];

#pragma unroll
		for (uint32_t i = 0; i < LOAD_BATCH; i++)
			slices[i] = load_slice(column, s + i, quad);
#pragma unroll
		for (uint32_t i = 0; i < LOAD_BATCH; i++)
		{
			at_least = majority(at_least, slices[i], ~spread(uint32_t(first) >> i));
			at_most = majority(at_most, ~slices[i], spread(uint32_t(last) >> i));
		}
		first >>= LOAD_BATCH;
		last >>= LOAD_BATCH;

		/* A row that differs from a single code in its low bits cannot recover. */
		if (is_point)
			rows &= at_least & at_most;
	}
	return rows & at_least & at_most;
}

/* Rows this far apart lie in the bytes of one word, where one instruction serves them all. */
constexpr uint32_t BYTE_ROWS = 8;
constexpr uint32_t WORD_BYTES = WORD_ROWS / BYTE_ROWS;
constexpr uint32_t LOW_BIT_OF_BYTES = 0x01010101;

/*
 * Reads a word of each of up to 8 slices, and returns a byte of the code of every BYTE_ROWS-th row,
 * counting from the given one.  The bits turn one place for each slice, so that one mask picks all.
 */
__device__ inline uint32_t
read_bytes(const uint32_t *word, uint32_t slice_words, uint32_t nslices, uint32_t row)
{
	uint32_t mask = __funnelshift_l(LOW_BIT_OF_BYTES, LOW_BIT_OF_BYTES, row);
	uint32_t words[BYTE_ROWS];
	uint32_t bytes = 0;

#pragma unroll
	for (uint32_t s = 0; s < BYTE_ROWS; s++)
		words[s] = s < nslices ? __ldg(word + size_t(slice_words) * s) : 0;
#pragma unroll
	for (uint32_t s = 0; s < BYTE_ROWS; s++)
		bytes = __funnelshift_r(bytes, bytes, 1) | (words[s] & mask);
	return __funnelshift_r(bytes, bytes, row - (BYTE_ROWS - 1));
}

/* The codes, or GBM_NULL_CODE, of the rows position + BYTE_ROWS * i, which must share a word. */
template <uint32_t N>
__device__ void
read_codes(Slices column, uint32_t position, uint64_t (&codes)[N])
{
	uint32_t row = position % WORD_ROWS;
	uint32_t index = position / WORD_ROWS;
	uint32_t nulls = column.nulls != nullptr ? load_word(column.nulls, index) >> row : 0;
	uint32_t slice_words = column.stride * QUAD_WORDS;
	uint32_t nbytes = column.count / BYTE_ROWS;
	const uint32_t *word = reinterpret_cast<const uint32_t *>(column.bitmaps) +
	                       (index + nbytes * BYTE_ROWS * slice_words);

	/* The odd slices at the top come first, so that the loop's loads need no test. */
	uint32_t bytes = column.count % BYTE_ROWS != 0
	                     ? read_bytes(word, slice_words, column.count % BYTE_ROWS, row)
	                     : 0;

#pragma unroll
	for (uint32_t i = 0; i < N; i++)
		codes[i] = bytes >> i * 8 & 0xFF;
#pragma unroll 1
	for (; nbytes > 0; nbytes--)
	{
		word -= BYTE_ROWS * slice_words;
		bytes = read_bytes(word, slice_words, BYTE_ROWS, row);
#pragma unroll
		for (uint32_t i = 0; i < N; i++)
			codes[i] =
				codes[i] << 8 >> 32 << 32 | __byte_perm(bytes, uint32_t(codes[i]), 0x6540 + i);
	}
#pragma unroll
	for (uint32_t i = 0; i < N; i++)
		if ((nulls >> i * BYTE_ROWS & 1) != 0)
			codes[i] = GBM_NULL_CODE;
}

/* In a word, the low half of every run of 2 * width bits.  The width is a power of two. */
__device__ constexpr uint32_t
low_halves(uint32_t width)
{
	return ALL_LANES / ((1u << width) + 1);
}

/* The bits of a where the mask is set, and of b elsewhere.  The compiler takes two steps for it. */
__device__ inline uint32_t
select_bits(uint32_t mask, uint32_t a, uint32_t b)
{
	uint32_t bits;

	asm("lop3.b32 %0, %1, %2, %3, 0xCA;" : "=r"(bits) : "r"(mask), "r"(a), "r"(b));
	return bits;
}

/* In every run of 2 * width bits, swaps the first word's high half with the second's low half. */
__device__ inline void
swap_halves(uint32_t width, uint32_t &first, uint32_t &second)
{
	uint32_t a = first;
	uint32_t b = second;

	if (width >= 8)
	{
		first = __byte_perm(a, b, width == 8 ? 0x6240 : 0x5410);
		second = __byte_perm(a, b, width == 8 ? 0x7351 : 0x7632);
		return;
	}
	first = select_bits(low_halves(width), a, b << width);
	second = select_bits(low_halves(width), a >> width, b);
}

/*
 * Transposes each square of BITS x BITS bits that lies side by side in the words.  So if they hold
 * a word of each slice, row r's code ends up in words[r % BITS], from bit r / BITS * BITS.
 */
template <uint32_t BITS>
__device__ void
transpose_squares(uint32_t (&words)[BITS])
{
#pragma unroll
	for (uint32_t width = BITS / 2; width > 0; width /= 2)
#pragma unroll
		for (uint32_t i = 0; i < BITS; i++)
			if ((i & width) == 0)
				swap_halves(width, words[i], words[i + width]);
}

/* Transposes the 32 x 32 bits that a warp holds: bit j of lane i becomes bit i of lane j. */
__device__ inline uint32_t
warp_transpose(uint32_t bits)
{
#pragma unroll
	for (uint32_t width = 16; width > 0; width /= 2)
	{
		bool is_upper = (lane() & width) != 0;
		uint32_t kept = is_upper ? ~low_halves(width) : low_halves(width);
		uint32_t other = __shfl_xor_sync(ALL_LANES, bits, width);

		bits =
			(bits & kept) | (__funnelshift_r(other, other, is_upper ? width : 32 - width) & ~kept);
	}
	return bits;
}

/*
 * Those of the rows whose code passes a test.  All lanes must call, with the consecutive quads of a
 * warp.  They decode each quad that has rows together: a slice in each lane, then a row in each.
 */
template <typename Test>
__device__ Quad
rows_passing(Slices column, uint32_t quad, Quad rows, Test passes)
{
	rows = without_nulls(column, quad, rows);
	for (uint32_t owners = __ballot_sync(ALL_LANES, rows != 0); owners != 0; owners &= owners - 1)
	{
		uint32_t owner = __ffs(owners) - 1;
		Quad low = load_slice(column, lane(), quad - lane() + owner);
		Quad high = load_slice(column, lane() + 32, quad - lane() + owner);
		bool passed[QUAD_WORDS];
		Quad verdicts = 0;

#pragma unroll
		for (uint32_t w = 0; w < QUAD_WORDS; w++)
		{
			uint64_t code = warp_transpose(word_of(low, w));

			if (column.count > 32)
				code |= uint64_t(warp_transpose(word_of(high, w))) << 32;
			passed[w] = passes(code);
		}
#pragma unroll
		for (uint32_t w = 0; w < QUAD_WORDS; w++)
			verdicts |= Quad(__ballot_sync(ALL_LANES, passed[w])) << w * WORD_ROWS;
		if (lane() == owner)
			rows &= verdicts;
	}
	return rows;
}

} // namespace gbm

#endif
