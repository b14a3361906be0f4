/*
 * segment_writer.h
 *	  Writing one segment, a column at a time, from rows in any order.
 */
#ifndef GBM_SEGMENT_WRITER_H
#define GBM_SEGMENT_WRITER_H

#include "segment/build/budget.h"
#include "segment/column/entries.h"
#include "segment/segment.h"
#include "service/client/dispatch.h"

/* Where the rows come from.  Each callback runs once, in a context that is reset afterwards. */
typedef struct GbmRowSource GbmRowSource;
struct GbmRowSource
{
	Relation index;
	GbmKeyType *types;
	GbmBudget budget;
	GbmFallback fallback;
	uint32 nrows; /* at least 1 */

	void (*read_tids)(GbmRowSource *source, GbmTid *tids);

	/* Prepares and fills the entries, numbering the rows as read_tids() did. */
	void (*read_column)(GbmRowSource *source, int column, GbmEntries *entries);
};

/* Writes the pages, but publishes nothing.  The result is in CurrentMemoryContext. */
extern GbmSegment *gbm_segment_write(GbmRowSource *source);

#endif
