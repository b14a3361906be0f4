/*
 * outliers.h
 *	  Tells a time column's usual keys from those far off, such as infinity and 9999-12-31.
 *
 * Time buckets are counted and found between a segment's least and greatest key.  One placeholder
 * would put millions of empty buckets there, so the writer gives such a column a dictionary, in
 * which the planner and the executor can see the gap.
 */
#ifndef GBM_OUTLIERS_H
#define GBM_OUTLIERS_H

#include "segment/key.h"

/* Distinct keys in ascending order, however they are kept. */
typedef struct GbmSortedKeys
{
	uint64 (*at)(void *argument, uint64 rank);
	void *argument;
	uint64 first_rank;
	uint64 last_rank;
	uint64 first_key;
	uint64 last_key;
} GbmSortedKeys;

/*
 * Narrows the ranks and keys to the usual ones, and returns how many others there were.  Where
 * there are none it reads two keys at most.  A column of any type but a time has none.
 */
extern uint64 gbm_drop_outliers(const GbmKeyType *type, GbmSortedKeys *keys);

#endif
