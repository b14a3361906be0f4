/*
 * unsettled.h
 *	  How much of the heap a node that answers from the bitmaps will still have to read.
 */
#ifndef GBM_UNSETTLED_H
#define GBM_UNSETTLED_H

#include "scan/cost.h"

/* Finding the matches on some of the heap's pages reads bitmaps for this many times as many. */
#define GBM_HEAP_PAGE_SPREAD 10

/* Shares of the table's pages. */
typedef struct GbmHeapShare
{
	double now;
	double lasting; /* once a query has had all settled that can be */
} GbmHeapShare;

/* Takes the same short time for a table of any size. */
extern GbmHeapShare gbm_unsettled_share(PlannerInfo *root, const RelOptInfo *rel);

/* Adds the cost of reading share.now of the heap, at a discount for the part that will not last. */
extern void gbm_cost_add_unsettled(GbmCost *cost, const GbmCost *reading, GbmHeapShare share);

#endif
