/*
 * counter.h
 *	  Aggregates a scan's rows on all-visible pages from the bitmaps, without visiting the heap.
 *
 * docs/queries.md argues why the order in which this reads makes the result exact.
 */
#ifndef GBM_TALLY_H
#define GBM_TALLY_H

#include "aggregate/groups.h"
#include "query/request/cursor.h"

typedef struct GbmTallier GbmTallier;

/*
 * For the rows that the cursor's filter accepts; inputs are the aggregation's, as a target list.
 * Lives in CurrentMemoryContext.  NULL if this execution has to see every row in the heap.
 */
extern GbmTallier *gbm_tallier_create(GbmGroups *groups, GbmCursor *cursor, Relation heap,
                                      List *inputs, ExprContext *econtext);

/*
 * Adds rows of the range to the groups.  Returns the blocks that it has left out, whose rows the
 * caller must fetch.  The set lasts until the next call.
 */
extern const GbmBlockSet *gbm_tallier_absorb(GbmTallier *tallier, GbmWindow range);

#endif
