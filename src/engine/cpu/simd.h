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

typedef enum GbmSimdLevel
{
	GBM_SIMD_BASELINE, /* what every processor of the architecture has */
	GBM_SIMD_AVX2,
	GBM_SIMD_AVX512, /* with its population count */
	GBM_SIMD_LEVELS
} GbmSimdLevel;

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

	/*
	 * These take any number of WAH words, of which the first starts at group *at.  They consume
	 * those that start before end, advance *at, and return how many they consumed.  paint() ORs
	 * their bits into groups[*at .. end).
	 */
	uint32_t (*skip)(const uint32_t *words, uint32_t nwords, uint32_t *at, uint32_t end);
	uint32_t (*paint)(const uint32_t *words, uint32_t nwords, uint32_t *at, uint32_t end,
	                  uint32_t *groups);

	/* Expands leading words in place while each is one group long.  Returns how many it did. */
	uint32_t (*expand_in_place)(uint32_t *words, uint32_t nwords);

	/*
	 * For each row set in rows[ngroups], of any length, writes the number whose bit i is that row's
	 * in slices[i] + offset, for up to 32 slices.  Returns how many; may write 32 more.
	 */
	uint32_t (*transpose)(const uint32_t *rows, uint32_t ngroups, const uint32_t *const *slices,
	                      uint32_t nslices, uint32_t offset, uint32_t *numbers);
} GbmSimd;

/* NULL if this processor lacks the level. */
extern const GbmSimd *gbm_simd(GbmSimdLevel level);

#endif
