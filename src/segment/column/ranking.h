/*
 * ranking.h
 *	  Sorting a column's distinct keys into a dictionary, and replacing its keys by their ranks.
 */
#ifndef GBM_RANKING_H
#define GBM_RANKING_H

#include "segment/column/key_runs.h"
#include "service/client/dispatch.h"

typedef struct GbmColumnRanking
{
	const GbmKeyType *type;
	GbmPieces *pieces;
	uint32 ndistinct;
	GbmRanking lone;  /* of a column that is one piece */
	GbmKeyRuns *runs; /* of any other */
} GbmColumnRanking;

/* Ranks the images, or else all the slots of the pieces that have a value.  Leaks a little. */
extern GbmColumnRanking *gbm_ranking_make(GbmCaller *caller, GbmKeyType *type, GbmPieces *pieces);

/* For 64-bit keys. */
extern uint64 gbm_ranking_key(const GbmColumnRanking *ranking, uint32 rank);

/* Writes the dictionary, puts ranks in the slots that hold a value, and frees the ranking. */
extern void gbm_ranking_apply(GbmColumnRanking *ranking, GbmBundleWriter *writer);

extern void gbm_ranking_free(GbmColumnRanking *ranking);

#endif
