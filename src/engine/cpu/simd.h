/*
 * simd.h
 *	  The CPU engine's inner loops, in a version for each width of vector.
 *
 * Arrays of groups hold one literal for each group.  Their lengths are multiples of
 * GBM_VECTOR_GROUPS, except where a comment says otherwise.
 */
#ifndef GBM_CPU_SIMD_H
#define GBM_CPU_SIMD_H

#include "engine/engine.h"

#define GBM_VECTOR_GROUPS 16u
#define GBM_ANCHOR_OVERRUN (4 * GBM_VECTOR_GROUPS + 8)

typedef enum GbmSimdLevel
{
	GBM_SIMD_BASELINE, /* what every processor of the architecture has */
	GBM_SIMD_AVX2,
	GBM_SIMD_AVX512, /* with its population count */
	GBM_SIMD_LEVELS
} GbmSimdLevel;

/* Sets out[i] to an expression of i, for each i below "count". */
#define GBM_FOR_ROWS(out, expression)                                                              \
	do                                                                                             \
	{                                                                                              \
		for (size_t i = 0; i < count; i++)                                                         \
			(out)[i] = (expression);                                                               \
	} while (0)

/* A set of the numbers from least to least + width.  The bit of the least is first_bit. */
typedef struct GbmBitTable
{
	const uint32_t *words;
	uint32_t least;
	uint32_t width;
	uint32_t first_bit;
} GbmBitTable;

typedef struct GbmSimd
{
	/* How many groups a pass gets through in the time it takes to decode and use one row's code. */
	uint32_t groups_per_decoded_row;

	/* out = a & b, a & ~b, a | b.  out may be a or b. */
	void (*intersect)(uint32_t *out, const uint32_t *a, const uint32_t *b, uint32_t ngroups);
	void (*subtract)(uint32_t *out, const uint32_t *a, const uint32_t *b, uint32_t ngroups);
	void (*unite)(uint32_t *out, const uint32_t *a, const uint32_t *b, uint32_t ngroups);

	/* Moves the bits of rows that are clear in slice to clear_rows. */
	void (*split)(uint32_t *rows, const uint32_t *slice, uint32_t *clear_rows, uint32_t ngroups);

	/* The bits set in a, and in a & b. */
	uint32_t (*count)(const uint32_t *a, uint32_t ngroups);
	uint32_t (*count_both)(const uint32_t *a, const uint32_t *b, uint32_t ngroups);

	/* The most groups, in whole GBM_VECTOR_GROUPS, whose bits are at most limit.  Counts those. */
	uint32_t (*count_up_to)(const uint32_t *a, uint32_t ngroups, uint32_t limit, uint32_t *count);

	/* The groups of zeros at the start, and at the end, in whole GBM_VECTOR_GROUPS. */
	uint32_t (*leading_zeros)(const uint32_t *a, uint32_t ngroups);
	uint32_t (*trailing_zeros)(const uint32_t *a, uint32_t ngroups);

	/* Lists the groups that are not zero.  It stops once it has more than limit, by up to 16. */
	uint32_t (*list_groups)(const uint32_t *a, uint32_t ngroups, uint32_t limit, uint32_t *places);

	/*
	 * These take any number of WAH words, of which the first starts at group *at.  They consume
	 * those that start before end, advance *at, and return how many they consumed.  paint() ORs
	 * their bits into groups[*at .. end).
	 */
	uint32_t (*skip)(const uint32_t *words, uint32_t nwords, uint32_t *at, uint32_t end);
	uint32_t (*paint)(const uint32_t *words, uint32_t nwords, uint32_t *at, uint32_t end,
	                  uint32_t *groups);

	/* Expands leading words while each is one group long, perhaps in place.  Returns how many. */
	uint32_t (*expand)(const uint32_t *words, uint32_t nwords, uint32_t *groups);

	/*
	 * For each row set in rows[ngroups], writes the number whose bit i is that row's
	 * in slices[i] + offset, for up to 32 slices.  Returns how many; may write 32 more.
	 */
	uint32_t (*transpose)(const uint32_t *rows, uint32_t ngroups, const uint32_t *const *slices,
	                      uint32_t nslices, uint32_t offset, uint32_t *numbers);

	/* Copies numbers into codes, and returns the greatest. */
	uint32_t (*widen)(const uint32_t *numbers, uint32_t count, uint64_t *codes);

	/*
	 * Flags are a bit for each item of a list, 32 in a word.  These two set them for the items that
	 * are in a table, or in a range.  They read the list up to a whole word's worth.
	 */
	void (*probe)(const GbmBitTable *table, const uint32_t *numbers, uint32_t count,
	              uint32_t *flags);
	void (*flag_range)(const uint64_t *codes, uint32_t count, GbmCodeRange range, uint32_t *flags);

	/* Keeps the rows whose flags are set.  It may read two words beyond those. */
	void (*keep_flagged)(uint32_t *rows, uint32_t ngroups, const uint32_t *flags);

	/* The terms of pure arithmetic, and constants.  NULLs are the caller's concern. */
	void (*apply_to_one)(const GbmTerm *term, uint64_t *x, uint32_t count);
	void (*apply_to_two)(uint32_t op, uint64_t *a, const uint64_t *b, uint32_t count);
	void (*add_constant)(uint64_t *out, const uint64_t *x, uint64_t constant, uint32_t count);

	/* a = b where chosen is 1.  Elsewhere that is 0. */
	void (*replace)(uint64_t *a, const uint64_t *b, const uint32_t *chosen, uint32_t count);

	/* Puts GBM_NULL_CODE where x is not below ncodes, and where any nulls are 1. */
	void (*make_codes)(uint64_t *x, const uint8_t *nulls, uint64_t ncodes, uint32_t count);

	/* Adds to each cell its code times the stride, with null_bucket for GBM_NULL_CODE. */
	void (*add_buckets)(uint32_t *cells, const uint64_t *codes, uint32_t null_bucket,
	                    uint32_t stride, uint32_t count);

	GbmSummary (*summarize)(const uint64_t *codes, uint32_t count);

	/*
	 * The first place from first on where the anchor begins, if that is before end; else end or
	 * more.  It may read GBM_ANCHOR_OVERRUN bytes beyond the end.
	 */
	size_t (*find_anchor)(GbmAnchor anchor, const uint8_t *bytes, size_t first, size_t end);

	/* The least and the greatest.  Of no numbers, those are UINT64_MAX and 0. */
	GbmCodeRange (*extremes)(const uint64_t *numbers, uint32_t count);

	/* To and from narrow.h's differences, which are aligned to their width and wrap around. */
	void (*narrow)(const uint64_t *numbers, uint32_t count, uint64_t base, uint32_t width,
	               void *differences);
	void (*unnarrow)(const void *differences, uint32_t count, uint64_t base, uint32_t width,
	                 uint64_t *numbers);
} GbmSimd;

/* NULL if this processor lacks the level. */
extern const GbmSimd *gbm_simd(GbmSimdLevel level);

extern const GbmSimd *gbm_simd_widest(void);

#endif
