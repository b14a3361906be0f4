/*
 * bucket_count.c
 *	  Divides the spans of time that the segments cover by a bucket's width.
 */
#include "postgres.h"

#include "planner/bucket_count.h"
#include "query/bucket_edges.h"
#include "segment/outliers.h"

/* So few buckets cost little whether or not they are empty, and no dictionary is read to see. */
#define FEW_BUCKETS 256

typedef struct StoredKeys
{
	Relation index;
	const GbmSegmentColumn *column;
} StoredKeys;

/* An estimate can do with any key where maintenance has reused the page. */
static uint64
stored_key(void *argument, uint64 code)
{
	const StoredKeys *stored = argument;
	uint64 key;

	return gbm_blob_read(stored->index, &stored->column->dictionary, code * sizeof(uint64),
	                     sizeof(uint64), &key)
	           ? key
	           : stored->column->min_key;
}

static double
buckets_between(const GbmCodeRange *span, double width)
{
	return (double) (span->last - span->first) / width + 1;
}

static int
compare_spans(const void *a, const void *b)
{
	uint64 first_a = ((const GbmCodeRange *) a)->first;
	uint64 first_b = ((const GbmCodeRange *) b)->first;

	return (first_a > first_b) - (first_a < first_b);
}

/* Segments that cover the same times have the same buckets. */
static double
buckets_in_union(GbmCodeRange *spans, int nspans, double width)
{
	GbmRanges merged = {0};
	double nbuckets = 0;

	qsort(spans, nspans, sizeof(GbmCodeRange), compare_spans);
	for (int i = 0; i < nspans; i++)
		gbm_ranges_add(&merged, spans[i].first, spans[i].last);
	for (uint32 i = 0; i < merged.count; i++)
		nbuckets += buckets_between(&merged.items[i], width);
	return nbuckets;
}

GbmBucketCounts
gbm_count_buckets(Relation index, const GbmView *view, GbmBucket *bucket, double share)
{
	double width = gbm_bucket_width(bucket) / Max(share, 1e-9);
	GbmBucketCounts counts = {.by_segment = palloc0(view->nsegments * sizeof(double))};
	GbmCodeRange *spans = palloc(view->nsegments * sizeof(GbmCodeRange));
	GbmCodeRange whole = {PG_UINT64_MAX, 0};
	int nspans = 0;
	double noutliers = 0;
	double nscattered = 0; /* keys of segments that have fewer keys than buckets */

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegmentColumn *column = &view->segments[i].columns[bucket->ref.column];
		GbmSortedKeys keys = {.at = stored_key,
		                      .argument = &(StoredKeys){index, column},
		                      .last_rank = column->ncodes - 1,
		                      .first_key = column->min_key,
		                      .last_key = column->max_key};

		if (column->ncodes == 0)
			continue;
		if (column->dictionary.nbytes > 0 &&
		    buckets_between(&(GbmCodeRange){keys.first_key, keys.last_key}, width) > FEW_BUCKETS)
			counts.by_segment[i] = (double) gbm_drop_outliers(bucket->type, &keys);
		noutliers += counts.by_segment[i];

		GbmCodeRange span = {keys.first_key, keys.last_key};
		double nkeys = (double) (keys.last_rank - keys.first_rank + 1);

		counts.by_segment[i] += Min(nkeys, buckets_between(&span, width));
		whole = (GbmCodeRange){Min(whole.first, span.first), Max(whole.last, span.last)};
		if (nkeys < buckets_between(&span, width))
			nscattered += nkeys;
		else
			spans[nspans++] = span;
	}
	counts.in_table = noutliers + Min(1 + nscattered + buckets_in_union(spans, nspans, width),
	                                  buckets_between(&whole, width));
	return counts;
}
