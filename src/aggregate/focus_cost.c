/*
 * focus_cost.c
 *	  Takes each percentile of each group to lie in a piece of its own, which is the worst case.
 */
#include "postgres.h"

#include <math.h>

#include "aggregate/focus.h"
#include "aggregate/focus_cost.h"

/* An entry among the groups takes as much memory as so many values do in an array of counts. */
#define COUNTS_PER_ENTRY 4

/* Of all grouping sets, in the segment that has the most. */
static double
count_groups(const GbmAggregation *aggregation, const GbmView *view, const GbmBucketCounts *buckets)
{
	double most = 1;

	for (int i = 0; i < view->nsegments; i++)
	{
		double total = 0;

		for (int set = 0; set < aggregation->nsets; set++)
		{
			double ngroups = 1;

			for (int key = 0; key < aggregation->nkeys; key++)
			{
				if (aggregation->sets[set] & (1u << key))
					ngroups *= buckets[aggregation->keys[key].input].by_segment[i].nfilled;
			}
			total += ngroups;
		}
		most = Max(most, total);
	}
	return most;
}

static double
focus_on(const GbmView *view, double npercentiles, GbmBucketCounts *counts)
{
	double npieces = gbm_focus_piece_count(npercentiles);
	double nfew = Max(GBM_FEW_FOCUSED_VALUES, npieces);
	double nrounds = 1;
	double nvalues = 0;

	for (int i = 0; i < view->nsegments; i++)
	{
		GbmSegmentBuckets *buckets = &counts->by_segment[i];

		if (buckets->nall > GBM_FEW_FOCUSED_VALUES + 1)
		{
			double nlater = Max(ceil(log(buckets->nall / nfew) / log(npieces / npercentiles)), 1);

			/* The largest round must fit, but the average one gives the price. */
			nrounds = Max(nrounds, 1 + nlater);
			buckets->nall = Min(buckets->nall, nfew + npieces);
			buckets->nfilled =
				Min(buckets->nfilled, (gbm_focus_piece_count(1) + nlater * npieces) / (1 + nlater));
		}
		nvalues = Max(nvalues, buckets->nfilled);
	}
	counts->has_rounds = nrounds > 1;
	if (counts->has_rounds)
		counts->in_table = ceil(nvalues / COUNTS_PER_ENTRY);
	return nrounds;
}

double
gbm_count_rounds(const GbmAggregation *aggregation, const GbmView *view, const GbmAxisSource *axes,
                 GbmBucketCounts *buckets, int ninputs)
{
	double nrounds = 1;

	for (int input = 0; input < ninputs; input++)
	{
		if (axes[input].npercentiles == 0)
			continue;

		double npercentiles = axes[input].npercentiles * count_groups(aggregation, view, buckets);
		double needed = focus_on(view, npercentiles, &buckets[input]);

		nrounds = Max(nrounds, needed);
	}
	return nrounds;
}
