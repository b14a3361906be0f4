/*
 * ranges.h
 *	  Keeping the rows that have a code in one of some ranges.
 */
#ifndef GBM_CPU_RANGES_H
#define GBM_CPU_RANGES_H

#include "engine/cpu/column.h"

/* Ranges of a column's codes, and what is kept between tiles to test them.  That starts zeroed. */
typedef struct GbmRangeTest
{
	GbmColumnReader reader; /* for equality, it comes to read only the bitmaps of the ranges */
	const GbmCodeRange *ranges;
	uint32_t nranges;

	/* Equality: the OR of very many bitmaps, made for many tiles at once. */
	uint32_t span_capacity;
	GbmTile span;

	/* Otherwise: a bit for each 2^sieve_shift codes from the first range, set if one may match. */
	uint32_t sieve_shift;
	uint32_t *sieve;
} GbmRangeTest;

extern void gbm_ranges_filter(GbmEvaluation *ev, GbmRangeTest *test, GbmTile rows);

#endif
