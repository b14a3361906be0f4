/*
 * segment_writer.h
 *	  Writing one segment, a column at a time and a piece at a time.
 */
#ifndef GBM_SEGMENT_WRITER_H
#define GBM_SEGMENT_WRITER_H

#include "segment/build/budget.h"
#include "segment/column/pieces.h"
#include "segment/segment.h"
#include "service/client/dispatch.h"

/*
 * Where the rows come from.  Each piece has at least one, and fits the budget.  Its rows are in any
 * order, but come after those of the pieces before it.
 *
 * The callbacks run in a context that is reset afterwards.  With several pieces they may be asked
 * for the same thing again.
 */
typedef struct GbmRowSource GbmRowSource;
struct GbmRowSource
{
	Relation index;
	GbmKeyType *types;
	GbmBudget budget;
	GbmFallback fallback;
	int npieces;
	uint32 piece_rows[GBM_MAX_COLUMN_PIECES];

	void (*read_tids)(GbmRowSource *source, int piece, GbmTid *tids);

	/* Prepares and fills the entries, numbering the piece's rows as read_tids() did. */
	void (*read_column)(GbmRowSource *source, int piece, int column, GbmEntries *entries);

	/*
	 * Optional.  The packs of a column's 64-bit keys, or of the TIDs, if the piece's rows are in
	 * order; else NULL.  They take the place of the other two callbacks.
	 */
	const GbmPacks *(*find_packs)(GbmRowSource *source, int piece, int column);
};

#define GBM_TID_COLUMN (-1)

/* Writes the pages, but publishes nothing.  The result is in CurrentMemoryContext. */
extern GbmSegment *gbm_segment_write(GbmRowSource *source);

#endif
