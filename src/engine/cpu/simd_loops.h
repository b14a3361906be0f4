/*
 * simd_loops.h
 *	  The loops of GbmSimd, written once in the compiler's vector notation.
 *
 * simd.c includes this once for each level, having defined:
 *
 *	LEVEL(name)				a name private to the level
 *	TARGET					the attribute that enables its instructions
 *	LANES					the words in a vector
 *	GROUPS_PER_DECODED_ROW	see GbmSimd
 *	LEVEL(Vector)			the vector type
 *	LEVEL(any)				whether a vector has a bit set
 *	LEVEL(popcount)			a vector whose lanes add up to the number of bits set
 *	LEVEL(count_word)		the bits set in one word
 *	LEVEL(compress)			stores the chosen lanes side by side, and returns their number
 *	LEVEL(true_lanes)		the top bit of each lane
 *	LEVEL(zip)				interleaves the lanes of two vectors, into two more
 *	LEVEL(gather)			the words at each lane's index
 *	LEVEL(deposit)			spreads the low bits of a word over the bits that a mask has set
 */
#ifdef LEVEL

#define Vector LEVEL(Vector)
#define AT(words) (*(Vector *) (words))

static inline TARGET uint32_t
LEVEL(sum)(Vector v)
{
	uint32_t sum = 0;

	for (uint32_t i = 0; i < LANES; i++)
		sum += v[i];
	return sum;
}

static TARGET void
LEVEL(intersect)(uint32_t *out, const uint32_t *a, const uint32_t *b, uint32_t ngroups)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < ngroups; i += LANES)
		AT(out + i) = AT(a + i) & AT(b + i);
}

static TARGET void
LEVEL(subtract)(uint32_t *out, const uint32_t *a, const uint32_t *b, uint32_t ngroups)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < ngroups; i += LANES)
		AT(out + i) = AT(a + i) & ~AT(b + i);
}

static TARGET void
LEVEL(unite)(uint32_t *out, const uint32_t *a, const uint32_t *b, uint32_t ngroups)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < ngroups; i += LANES)
		AT(out + i) = AT(a + i) | AT(b + i);
}

static TARGET void
LEVEL(split)(uint32_t *rows, const uint32_t *slice, uint32_t *clear_rows, uint32_t ngroups)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < ngroups; i += LANES)
	{
		Vector all = AT(rows + i);
		Vector set = all & AT(slice + i);

		AT(rows + i) = set;
		AT(clear_rows + i) = all ^ set;
	}
}

static TARGET uint32_t
LEVEL(count)(const uint32_t *a, uint32_t ngroups)
{
	Vector counts = {0};

#pragma GCC unroll 4
	for (size_t i = 0; i < ngroups; i += LANES)
		counts += LEVEL(popcount)(AT(a + i));
	return LEVEL(sum)(counts);
}

static TARGET uint32_t
LEVEL(count_both)(const uint32_t *a, const uint32_t *b, uint32_t ngroups)
{
	Vector counts = {0};

#pragma GCC unroll 4
	for (size_t i = 0; i < ngroups; i += LANES)
		counts += LEVEL(popcount)(AT(a + i) & AT(b + i));
	return LEVEL(sum)(counts);
}

static TARGET uint32_t
LEVEL(count_up_to)(const uint32_t *a, uint32_t ngroups, uint32_t limit, uint32_t *count)
{
	uint32_t total = 0;
	uint32_t end = 0;

	for (; end < ngroups; end += GBM_VECTOR_GROUPS)
	{
		Vector counts = {0};

		for (size_t i = 0; i < GBM_VECTOR_GROUPS; i += LANES)
			counts += LEVEL(popcount)(AT(a + end + i));

		uint32_t next = total + LEVEL(sum)(counts);

		if (next > limit)
			break;
		total = next;
	}
	*count = total;
	return end;
}

static inline TARGET bool
LEVEL(all_zero)(const uint32_t *groups)
{
	Vector bits = AT(groups);

#pragma GCC unroll 4
	for (size_t i = LANES; i < GBM_VECTOR_GROUPS; i += LANES)
		bits |= AT(groups + i);
	return !LEVEL(any)(bits);
}

static TARGET uint32_t
LEVEL(leading_zeros)(const uint32_t *a, uint32_t ngroups)
{
	uint32_t first = 0;

	while (first < ngroups && LEVEL(all_zero)(a + first))
		first += GBM_VECTOR_GROUPS;
	return first;
}

static TARGET uint32_t
LEVEL(trailing_zeros)(const uint32_t *a, uint32_t ngroups)
{
	uint32_t end = ngroups;

	while (end > 0 && LEVEL(all_zero)(a + end - GBM_VECTOR_GROUPS))
		end -= GBM_VECTOR_GROUPS;
	return ngroups - end;
}

static TARGET uint32_t
LEVEL(list_groups)(const uint32_t *a, uint32_t ngroups, uint32_t limit, uint32_t *places)
{
	Vector lanes = {0};
	uint32_t count = 0;

	for (uint32_t i = 0; i < LANES; i++)
		lanes[i] = i;
	for (uint32_t first = 0; first < ngroups && count <= limit; first += LANES)
		count += LEVEL(compress)(places + count, lanes + first,
		                         LEVEL(true_lanes)((Vector) (AT(a + first) != 0)));
	return count;
}

/* All ones in the lanes whose top bit is set. */
static inline TARGET Vector
LEVEL(top_bit_lanes)(Vector v)
{
	return -(v >> 31);
}

/*
 * The groups that each word covers beyond its first.  A damaged count is cut to 24 bits, so that
 * sums do not overflow.
 */
static inline TARGET Vector
LEVEL(extra_lengths)(Vector words)
{
	return (words - 1) & 0x00FFFFFFu & LEVEL(top_bit_lanes)(words);
}

/* As gbm_wah_bits(). */
static inline TARGET Vector
LEVEL(bits)(Vector words)
{
	Vector fills = LEVEL(top_bit_lanes)(words);

	return (words & ~fills) | (fills & (LEVEL(top_bit_lanes)(words << 1) >> 1));
}

static TARGET uint32_t
LEVEL(skip)(const uint32_t *words, uint32_t nwords, uint32_t *at, uint32_t end)
{
	const uint32_t stride = 64;
	uint32_t group = *at;
	uint32_t i = 0;

	for (; i + stride <= nwords; i += stride)
	{
		Vector extra = {0};

		for (size_t j = 0; j < stride; j += LANES)
			extra += LEVEL(extra_lengths)(AT(words + i + j));

		uint32_t next = group + stride + LEVEL(sum)(extra);

		if (next > end)
			break;
		group = next;
	}
	while (i < nwords && group < end)
		group += gbm_wah_length(words[i++]);
	*at = group;
	return i;
}

/* One word.  Literals and fills of zeros alternate unpredictably, so no branch parts them. */
static inline TARGET uint32_t
LEVEL(paint_word)(uint32_t word, uint32_t group, uint32_t end, uint32_t *groups)
{
	uint32_t fill = -(word >> 31);
	uint32_t next = group + (((word & GBM_FILL_COUNT_MASK) - 1) & fill) + 1;

	groups[group] |= word & ~fill;
	if (__builtin_expect(gbm_wah_is_one_fill(word), 0))
	{
		uint32_t stop = next < end ? next : end;

		for (; group + LANES <= stop; group += LANES)
			AT(groups + group) = (Vector){0} + GBM_LITERAL_MASK;
		for (; group < stop; group++)
			groups[group] = GBM_LITERAL_MASK;
	}
	return next;
}

static TARGET uint32_t
LEVEL(paint)(const uint32_t *words, uint32_t nwords, uint32_t *at, uint32_t end, uint32_t *groups)
{
	uint32_t group = *at;
	uint32_t i = 0;

	while (i < nwords && group < end)
	{
		uint32_t stop = i + LANES;

		if (stop > nwords)
			stop = nwords;
		else if (group + LANES <= end && !LEVEL(any)(LEVEL(extra_lengths)(AT(words + i))))
		{
			AT(groups + group) |= LEVEL(bits)(AT(words + i));
			group += LANES;
			i = stop;
			continue;
		}
		while (i < stop && group < end)
			group = LEVEL(paint_word)(words[i++], group, end, groups);
	}
	*at = group;
	return i;
}

static TARGET uint32_t
LEVEL(expand)(const uint32_t *words, uint32_t nwords, uint32_t *groups)
{
	uint32_t i = 0;

	for (; i + LANES <= nwords; i += LANES)
	{
		Vector v = AT(words + i);

		gbm_prefetch_far(words + i, 2048);
		if (LEVEL(any)(LEVEL(extra_lengths)(v)))
			break;
		AT(groups + i) = LEVEL(bits)(v);
	}
	return i;
}

#include "engine/cpu/narrow_loops.h"
#include "engine/cpu/row_loops.h"
#include "engine/cpu/string_loops.h"
#include "engine/cpu/value_loops.h"

static const GbmSimd LEVEL(loops) = {
	.groups_per_decoded_row = GROUPS_PER_DECODED_ROW,
	.intersect = LEVEL(intersect),
	.subtract = LEVEL(subtract),
	.unite = LEVEL(unite),
	.split = LEVEL(split),
	.count = LEVEL(count),
	.count_both = LEVEL(count_both),
	.count_up_to = LEVEL(count_up_to),
	.leading_zeros = LEVEL(leading_zeros),
	.trailing_zeros = LEVEL(trailing_zeros),
	.list_groups = LEVEL(list_groups),
	.skip = LEVEL(skip),
	.paint = LEVEL(paint),
	.expand = LEVEL(expand),
	.transpose = LEVEL(transpose),
	.widen = LEVEL(widen),
	.probe = LEVEL(probe),
	.keep_flagged = LEVEL(keep_flagged),
	.apply_to_one = LEVEL(apply_to_one),
	.apply_to_two = LEVEL(apply_to_two),
	.add_constant = LEVEL(add_constant),
	.replace = LEVEL(replace),
	.make_codes = LEVEL(make_codes),
	.add_buckets = LEVEL(add_buckets),
	.summarize = LEVEL(summarize),
	.flag_range = LEVEL(flag_range),
	.find_anchor = LEVEL(find_anchor),
	.extremes = LEVEL(extremes),
	.narrow = LEVEL(narrow),
	.unnarrow = LEVEL(unnarrow),
};

#undef AT
#undef Vector
#undef GROUPS_PER_DECODED_ROW
#undef LANES
#undef TARGET
#undef LEVEL
#endif
