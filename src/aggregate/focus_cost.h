/*
 * focus_cost.h
 *	  For the planner: how many rounds a focus takes, and how many buckets each has.
 */
#ifndef GBM_FOCUS_COST_H
#define GBM_FOCUS_COST_H

#include "aggregate/bucket_count.h"

/*
 * Lowers the counts of the inputs that will be focused on, and returns how many rounds the
 * aggregation then takes.  Both arrays are by input.
 */
extern double gbm_count_rounds(const GbmAggregation *aggregation, const GbmView *view,
                               const GbmAxisSource *axes, GbmBucketCounts *buckets, int ninputs);

#endif
