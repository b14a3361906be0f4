/*
 * shortlist.h
 *	  For the planner: what HAVING, ORDER BY and LIMIT say of the groups that a query has use for.
 *
 * The plan still tests, sorts and limits the groups.  A shortlist only lets a tally keep back some
 * that are sure to be dropped.
 */
#ifndef GBM_SHORTLIST_H
#define GBM_SHORTLIST_H

#include "aggregate/matcher.h"

/* Fills in the aggregation's shortlist and its expressions, for the query's own GROUP BY. */
extern void gbm_match_shortlist(PlannerInfo *root, GbmMatchedAggregation *matched);

/* If the query wants its first groups by a key, an aggregate whose score ranks them; or NULL. */
extern Node *gbm_aggregate_for_sort_key(PlannerInfo *root, const RelOptInfo *table,
                                        const GbmMatchedAggregation *matched);

/* How many of so many groups, of so many rows, a tally will return. */
extern double gbm_shortlisted_groups(PlannerInfo *root, const GbmMatchedAggregation *matched,
                                     double ngroups, double nrows);

#endif
