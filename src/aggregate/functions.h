/*
 * functions.h
 *	  The aggregate functions of SQL that the node computes.
 */
#ifndef GBM_FUNCTIONS_H
#define GBM_FUNCTIONS_H

#include "aggregate/accumulator.h"
#include "aggregate/matcher.h"

/* Fills in the output, and adds the accumulators that it needs.  False if it cannot be computed. */
extern bool gbm_aggregate_match(GbmMatcher *matcher, const Aggref *aggregate,
                                GbmAggregateOutput *output);

/* How a tally can score it, or 0.  Both extremes give GBM_SCORE_MIN. */
extern GbmScoreKind gbm_aggregate_score(const GbmAggregateOutput *output);

/*
 * The aggregate's value from a group's states, exactly as PostgreSQL's own would give it.  Only a
 * percentile reads the fraction.
 */
extern NullableDatum gbm_aggregate_finish(const GbmAggregateOutput *output, const GbmState *states,
                                          NullableDatum fraction);

#endif
