/*
 * tally_cost.h
 *	  For the planner: whether an aggregation can be tallied, and what that adds to a table's cost.
 */
#ifndef GBM_TALLY_COST_H
#define GBM_TALLY_COST_H

#include "aggregate/bucket_count.h"
#include "query/match/reasons.h"

/* Going by its aggregates alone.  GBM_REASON_NONE if it may be tallied. */
extern GbmReasonCode gbm_why_no_tally(const GbmAggregation *aggregation);

/*
 * The first input that cannot be tallied from one driver's matched sources, or GBM_NO_INPUT.  Marks
 * the sources that are plain.
 */
extern int gbm_untallied_input(const GbmPushdown *pushdown, const GbmAggregation *aggregation,
                               GbmAxisSource *axes);

/* One grouping of one table, in each of its passes. */
typedef struct GbmTallyCost
{
	double nentries;      /* over all partitions, going by the directory */
	double ndecoded_rows; /* that take an engine as long as its tables do */
	double nportions;     /* each of which does all the engine's work */
	double nlabels;       /* buckets whose values the backend computes */
	double nheap_rows; /* in segments that have too many of those; infinite for too many portions */
} GbmTallyCost;

typedef struct GbmTalliedTable
{
	const GbmAggregation *aggregation;
	const GbmScope *scope;
	const GbmView *view;
	const GbmAxisSource *axes;      /* by input, after gbm_untallied_input() */
	const GbmBucketCounts *buckets; /* likewise */
	double nrows;                   /* that match */
	int npartitions;                /* taken to be like this one */
} GbmTalliedTable;

extern GbmTallyCost gbm_cost_tally(const GbmTalliedTable *table, const int *inputs, int naxes);

/* How many portions it takes to return so many groups.  Infinite if too many. */
extern double gbm_portions_to_return(const GbmAggregation *aggregation, double ngroups);

#endif
