/*
 * value_counts.h
 *	  Arrays that count a group's rows by the numbers of their values (numbering.h).
 *
 * For a percentile they take the place of an entry for each value, which would have to be hashed
 * and sorted.  A group's state names its array by a handle, which is never 0.
 */
#ifndef GBM_VALUE_COUNTS_H
#define GBM_VALUE_COUNTS_H

#include "aggregate/numbering.h"
#include "nodes/pg_list.h"

typedef struct GbmValueCounts
{
	int64 nrows;
	uint32 length; /* higher numbers have no row */
	int64 by_number[FLEXIBLE_ARRAY_MEMBER];
} GbmValueCounts;

/* Those of all groups, for one accumulator. */
typedef struct GbmCountStore
{
	MemoryContext context;
	Size max_bytes;
	List *arrays;
} GbmCountStore;

/* Lives in CurrentMemoryContext. */
extern void gbm_count_store_init(GbmCountStore *store, Size max_bytes);
extern void gbm_count_store_reset(GbmCountStore *store);

/*
 * Adds a count for each of some buckets, of a numbering with so many keys.  Makes the array if the
 * handle is 0.  False, with nothing added, if there is no room.
 */
extern bool gbm_count_store_add(GbmCountStore *store, int64 *handle, const GbmNumbering *buckets,
                                const uint64 *counts, uint32 nnumbers);

/* Moves the counts of two arrays into one of them, and returns its handle.  The first may be 0. */
extern int64 gbm_count_store_merge(GbmCountStore *store, int64 a, int64 b);

static inline GbmValueCounts *
gbm_count_store_get(const GbmCountStore *store, int64 handle)
{
	return list_nth(store->arrays, (int) handle - 1);
}

#endif
