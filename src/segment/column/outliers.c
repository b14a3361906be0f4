/*
 * outliers.c
 *	  Puts fences around the middle of a column's keys, and finds the keys beyond them.
 */
#include "postgres.h"

#include "segment/column/outliers.h"

/* The middle is all but this share of the keys at each end. */
#define END_SHARE_DIVISOR 16

/*
 * A fence is as far from the middle as that is wide, and at least this far: enough to catch 1970
 * and 2099, while a tail of old rows keeps the smaller coding by offsets.
 */
#define MIN_FENCE_DAYS 10000

/* The first rank from low to high whose key is above this one, or else high. */
static uint64
first_rank_above(const GbmSortedKeys *keys, uint64 low, uint64 high, uint64 key)
{
	while (low < high)
	{
		uint64 middle = low + (high - low) / 2;

		if (keys->at(keys->argument, middle) > key)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

uint64
gbm_drop_outliers(const GbmKeyType *type, GbmSortedKeys *keys)
{
	uint64 nsteps = keys->last_rank - keys->first_rank;
	uint64 min_fence = type->keys_per_day * MIN_FENCE_DAYS;

	if (min_fence == 0 || nsteps < 2 || keys->last_key - keys->first_key <= min_fence)
		return 0;

	uint64 low_rank = keys->first_rank + nsteps / END_SHARE_DIVISOR + 1;
	uint64 high_rank = keys->last_rank - nsteps / END_SHARE_DIVISOR - 1;
	uint64 low_key = keys->at(keys->argument, low_rank);
	uint64 high_key = keys->at(keys->argument, high_rank);
	uint64 fence = Max(high_key - low_key, min_fence);

	if (low_key - keys->first_key > fence)
	{
		keys->first_rank = first_rank_above(keys, keys->first_rank, low_rank, low_key - fence);
		keys->first_key = keys->at(keys->argument, keys->first_rank);
	}
	if (keys->last_key - high_key > fence)
	{
		keys->last_rank =
			first_rank_above(keys, high_rank + 1, keys->last_rank, high_key + fence) - 1;
		keys->last_key = keys->at(keys->argument, keys->last_rank);
	}
	return nsteps - (keys->last_rank - keys->first_rank);
}
