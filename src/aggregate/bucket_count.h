/*
 * bucket_count.h
 *	  For the planner: how many buckets a grouped expression has.
 */
#ifndef GBM_BUCKET_COUNT_H
#define GBM_BUCKET_COUNT_H

#include "aggregate/axis.h"
#include "scan/pushdown.h"

/* Both with those for NULL. */
typedef struct GbmSegmentBuckets
{
	double nall;    /* infinite if the segment has to be read from the heap */
	double nfilled; /* the most that can have rows; without a dictionary, a code may have none */
} GbmSegmentBuckets;

typedef struct GbmBucketCounts
{
	GbmSegmentBuckets *by_segment;
	double extra_bytes; /* that an engine goes through, beyond the bitmaps of its columns */
	double nsought;     /* pieces of fields and bins, whose edges the backend has to find */

	/* 0 for an expression of whole columns, which the planner's statistics describe. */
	double in_table;

	bool has_rounds; /* a focus cuts it, and arrays count its values (value_counts.h) */
} GbmBucketCounts;

extern GbmBucketCounts gbm_count_buckets(const GbmPushdown *pushdown, const GbmView *view,
                                         const GbmAxisSource *axis);

#endif
