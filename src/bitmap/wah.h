/*
 * wah.h
 *	  Conversion between one WAH bitmap and its expanded form, both in memory.
 *
 * The expanded form has one literal for each group, whatever its bits.
 */
#ifndef GBM_WAH_H
#define GBM_WAH_H

#include <stdbool.h>

#include "bitmap/format.h"

/* Writes the canonical words, at most ngroups, and returns their number.  May work in place. */
extern uint32_t gbm_wah_compress(const uint32_t *groups, uint32_t ngroups, uint32_t *words);

/* Fills all of groups[ngroups].  False if the words cover more groups than that. */
extern bool gbm_wah_expand(const uint32_t *words, uint32_t nwords, uint32_t *groups,
                           uint32_t ngroups);

#endif
