/*
 * scores.h
 *	  Restates a shortlist for an engine, in terms of the counts and summaries of a tally's records.
 */
#ifndef GBM_SCORES_H
#define GBM_SCORES_H

#include "aggregate/pass.h"

/* A shortlist with this execution's constants. */
typedef struct GbmBoundShortlist
{
	uint32 nbest; /* or 0 */
	int nconditions;
	GbmScore conditions[GBM_MAX_SCORES - 1]; /* with only their bounds */
	int outputs[GBM_MAX_SCORES - 1];
} GbmBoundShortlist;

/* For a number, a sum of money or a time. */
extern double gbm_value_as_score(Oid type, Datum value);

/* The expressions are the ExprStates of GbmMatchedAggregation's shortlist_exprs. */
extern void gbm_shortlist_bind(const GbmShortlist *shortlist, List *exprs, ExprContext *econtext,
                               GbmBoundShortlist *bound);

/*
 * Appends the scores, and completes the header's tally for them.  The runs are all of the tally's,
 * and its ncounts is final.
 */
extern void gbm_scores_append(const GbmAggregation *aggregation, const GbmBoundShortlist *bound,
                              List *runs, GbmRequestParts *parts);

#endif
