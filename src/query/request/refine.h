/*
 * refine.h
 *	  Counts the matches on some rungs of several ladders, within an attempt of their reader.
 */
#ifndef GBM_REFINE_H
#define GBM_REFINE_H

#include "query/request/ladder.h"

/* Neighbouring rungs of one ladder. */
typedef struct GbmRungSpan
{
	GbmLadder *ladder;
	uint32 first;
	uint32 end;
} GbmRungSpan;

/*
 * Replaces the rungs of each span with narrower ones, and counts those, in one call unless they are
 * very many.  No ladder may have two spans.  With a visibility, hidden rows are not counted.
 */
extern void gbm_ladders_refine(const GbmRungSpan *spans, int nspans, const GbmFilter *filter,
                               const GbmVisibility *visibility);

#endif
