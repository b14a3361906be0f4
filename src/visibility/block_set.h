/*
 * block_set.h
 *	  A set of heap blocks within a range, in the form that engines read.
 */
#ifndef GBM_BLOCK_SET_H
#define GBM_BLOCK_SET_H

#include "segment/window.h"

typedef struct GbmBlockSet
{
	MemoryContext context;
	GbmWindow range;
	GbmWindow used; /* no member lies outside this */
	uint64 *words;  /* bit i of words[w] is range.first + 64 w + i; NULL while there is no member */
} GbmBlockSet;

/* Makes the set empty.  The struct starts zeroed, but for its context. */
extern void gbm_block_set_reset(GbmBlockSet *set, GbmWindow range);

/* Blocks outside the set's range are ignored. */
extern void gbm_block_set_add(GbmBlockSet *set, GbmWindow blocks);

/* Adds block first + i for each bit i.  Some bits are set, and their blocks lie in the range. */
extern void gbm_block_set_add_bits(GbmBlockSet *set, BlockNumber first, uint32 bits);

extern bool gbm_block_set_contains(const GbmBlockSet *set, BlockNumber block);
extern bool gbm_block_set_has_any(const GbmBlockSet *set, GbmWindow blocks);
extern bool gbm_block_set_has_all(const GbmBlockSet *set, GbmWindow blocks);

#endif
