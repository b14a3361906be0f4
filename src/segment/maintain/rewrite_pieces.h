/*
 * rewrite_pieces.h
 *	  Dividing the live rows of a segment that is rewritten alone into pieces that fit in memory.
 */
#ifndef GBM_REWRITE_PIECES_H
#define GBM_REWRITE_PIECES_H

#include "segment/build/budget.h"
#include "segment/rows.h"

typedef struct GbmRewrite
{
	Relation index;
	const GbmKeyType *types;
	const GbmBudget *budget;
	const GbmSegment *segment;
} GbmRewrite;

/* Does the budget allow enough pieces?  This goes by the directory alone. */
extern bool gbm_rewrite_fits(const GbmRewrite *rewrite);

/* For a rewrite that fits.  Fills piece_rows[GBM_MAX_COLUMN_PIECES], and returns the number of
 * pieces. */
extern int gbm_rewrite_divide(const GbmRewrite *rewrite, const GbmLiveRows *live,
                              uint32 *piece_rows);

#endif
