/*
 * block_set.h
 *	  A set of heap blocks within a range, in the form that engines read.
 */
#ifndef GBM_BLOCK_SET_H
#define GBM_BLOCK_SET_H

#include "segment/segment.h"

/* The blocks from first up to, and without, end. */
typedef struct GbmWindow
{
	BlockNumber first;
	BlockNumber end;
} GbmWindow;

static inline GbmWindow
gbm_window_overlap(GbmWindow a, GbmWindow b)
{
	return (GbmWindow){Max(a.first, b.first), Min(a.end, b.end)};
}

static inline bool
gbm_window_is_empty(GbmWindow window)
{
	return window.first >= window.end;
}

static inline GbmWindow
gbm_segment_blocks(const GbmSegment *segment)
{
	return (GbmWindow){segment->first_block, segment->last_block + 1};
}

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
