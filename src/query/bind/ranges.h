/*
 * ranges.h
 *	  Sets of 64-bit numbers, keys or codes, as ascending ranges that neither touch nor overlap.
 *
 * All zeros is the empty set.  Memory comes from CurrentMemoryContext.
 */
#ifndef GBM_RANGES_H
#define GBM_RANGES_H

#include "engine/request.h"

typedef struct GbmRanges
{
	uint32 count;
	uint32 capacity;
	GbmCodeRange *items;
} GbmRanges;

/* Adds first..last, where first is not below the start of any range already there. */
extern void gbm_ranges_add(GbmRanges *ranges, uint64 first, uint64 last);

extern bool gbm_ranges_contain(const GbmRanges *ranges, uint64 number);
extern GbmRanges gbm_ranges_union(const GbmRanges *a, const GbmRanges *b);
extern GbmRanges gbm_ranges_intersection(const GbmRanges *a, const GbmRanges *b);

/* The numbers from first to last that are not in the set, which must lie between them. */
extern GbmRanges gbm_ranges_complement(const GbmRanges *ranges, uint64 first, uint64 last);

/* The place of the first range that ends at or after the number, or the count if none does. */
extern uint32 gbm_ranges_seek(const GbmRanges *ranges, uint64 number);

#endif
