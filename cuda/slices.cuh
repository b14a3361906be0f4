/*
 * slices.cuh
 *	  Reading a column's codes from its slices: compared, for one row, or for a warp's worth of
 *rows.
 */
#ifndef GBM_SLICES_CUH
#define GBM_SLICES_CUH

#include "resident.cuh"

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

/* Up to 32 bits of one row's code, from the given slice up. */
__device__ inline uint32_t
code_bits_at(const Slices &column, uint32_t first_slice, uint32_t position)
{
	uint32_t count = min(column.count - first_slice, 32);
	uint32_t index = first_slice * column.stride * QUAD_WORDS + position / WORD_ROWS;
	uint32_t bits = 0;

#pragma unroll 8
	for (uint32_t s = 0; s < count; s++, index += column.stride * QUAD_WORDS)
		bits = __funnelshift_r(bits, load_word(column.bitmaps, index) >> position % WORD_ROWS, 1);
	return bits >> (32 - count);
}

/* One row's code, or GBM_NULL_CODE. */
__device__ inline uint64_t
code_at(Slices column, uint32_t position)
{
	if (column.nulls != nullptr &&
	    (load_word(column.nulls, position / WORD_ROWS) >> position % WORD_ROWS & 1) != 0)
		return GBM_NULL_CODE;

	uint64_t code = column.count > 0 ? code_bits_at(column, 0, position) : 0;

	return column.count > 32 ? uint64_t(code_bits_at(column, 32, position)) << 32 | code : code;
}

/* In a word, the low half of every run of 2 * width bits.  The width is a power of two. */
__device__ constexpr uint32_t
low_halves(uint32_t width)
{
	return ALL_LANES / ((1u << width) + 1);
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
