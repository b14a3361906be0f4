/*
 * match.h
 *	  Restates a query's grouping and aggregates as a GbmAggregation, before any index is looked at.
 */
#ifndef GBM_AGGREGATE_MATCH_H
#define GBM_AGGREGATE_MATCH_H

#include "aggregate/matcher.h"

/* For GROUP BY and aggregates over one table.  NULL if the query has anything else. */
extern GbmMatchedAggregation *gbm_match_grouping(PlannerInfo *root, RelOptInfo *table,
                                                 PathTarget *target, List *having);

/* For SELECT DISTINCT, likewise. */
extern GbmMatchedAggregation *gbm_match_distinct(PlannerInfo *root, RelOptInfo *table,
                                                 PathTarget *target);

/* The same again, with any aggregate that only serves a tally to pick the best groups. */
extern GbmMatchedAggregation gbm_match_for_tally(PlannerInfo *root, RelOptInfo *table,
                                                 const GbmMatchedAggregation *matched);

#endif
