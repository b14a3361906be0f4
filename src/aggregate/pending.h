/*
 * pending.h
 *	  Aggregates the rows of the pending lists, one by one and from the values stored there.
 */
#ifndef GBM_AGGREGATE_PENDING_H
#define GBM_AGGREGATE_PENDING_H

#include "aggregate/groups.h"
#include "join/node.h"
#include "nodes/execnodes.h"
#include "query/request/cursor.h"

typedef struct GbmPendingCounter GbmPendingCounter;

/*
 * For the rows that the cursor's filter accepts; inputs are the aggregation's, as a target list.
 * Under a join a row that may match is left to the heap, from where it reaches the join.  Lives in
 * CurrentMemoryContext.
 */
extern GbmPendingCounter *gbm_pending_counter_create(GbmGroups *groups, GbmCursor *cursor,
                                                     List *inputs, const GbmJoinedScan *join,
                                                     ExprContext *econtext);

/*
 * Adds the visible pending rows of the visibility's range to the groups, and leaves to the heap
 * those that their stored values do not decide.  Call it within the reader's attempt, once the
 * groups are tentative and no more pages will be left to the heap, and before any request that
 * counts.
 */
extern void gbm_pending_counter_absorb(GbmPendingCounter *counter, GbmVisibility *visibility);

#endif
