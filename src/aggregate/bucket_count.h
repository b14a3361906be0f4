/*
 * bucket_count.h
 *	  Estimates how many time buckets an index's rows fall into.
 */
#ifndef GBM_BUCKET_COUNT_H
#define GBM_BUCKET_COUNT_H

#include "query/match/bucket.h"
#include "segment/view.h"

typedef struct GbmBucketCounts
{
	double in_table;
	double *by_segment;
} GbmBucketCounts;

/* share: how much of the column's span the query asks for. */
extern GbmBucketCounts gbm_count_buckets(Relation index, const GbmView *view, GbmBucket *bucket,
                                         double share);

#endif
