/*
 * wah.h
 *	  Conversion between one WAH bitmap and its expanded form, both in memory.
 *
 * The expanded form has one literal for each group, whatever its bits.
 */
#ifndef GBM_WAH_H
#define GBM_WAH_H

#include <stdbool.h>

#include "engine/format.h"

static inline bool
gbm_wah_is_one_fill(uint32_t word)
{
	return word >= (GBM_FILL_FLAG | GBM_FILL_ONES);
}

/* How many groups a word stands for. */
static inline uint32_t
gbm_wah_length(uint32_t word)
{
	return (word & GBM_FILL_FLAG) ? word & GBM_FILL_COUNT_MASK : 1;
}

/* The bits of each of those groups. */
static inline uint32_t
gbm_wah_bits(uint32_t word)
{
	if (word & GBM_FILL_FLAG)
		return (word & GBM_FILL_ONES) ? GBM_LITERAL_MASK : 0;
	return word;
}

#ifdef __cplusplus
extern "C"
{
#endif

	/* Writes the canonical words, at most ngroups, and returns their number.  May work in place. */
	extern uint32_t gbm_wah_compress(const uint32_t *groups, uint32_t ngroups, uint32_t *words);

	/* Fills all of groups[ngroups].  False if the words cover more groups than that. */
	extern bool gbm_wah_expand(const uint32_t *words, uint32_t nwords, uint32_t *groups,
	                           uint32_t ngroups);

#ifdef __cplusplus
}
#endif

#endif
