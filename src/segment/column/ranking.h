/*
 * ranking.h
 *	  Sorting a column's distinct keys into a dictionary, and replacing its keys by their ranks.
 */
#ifndef GBM_RANKING_H
#define GBM_RANKING_H

#include "segment/column/entries.h"
#include "service/client/dispatch.h"
#include "storage/bundle.h"

/*
 * Ranks the images, or else all the slots, of which there must be at least one.  The arrays are in
 * CurrentMemoryContext.
 */
extern GbmRanking gbm_ranking_make(GbmCaller *caller, GbmKeyType *type, const GbmEntries *entries);

/* Writes the dictionary, puts ranks in the slots that hold a value, and frees the ranking. */
extern void gbm_ranking_apply(GbmRanking *ranking, GbmEntries *entries, GbmBundleWriter *writer);

extern void gbm_ranking_free(GbmRanking *ranking);

#endif
