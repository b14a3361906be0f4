/*
 * counter.h
 *	  Aggregates a scan's rows from the index, wherever their visibility is known without the heap.
 */
#ifndef GBM_COUNTER_H
#define GBM_COUNTER_H

#include "aggregate/cell_request.h"
#include "join/node.h"
#include "query/request/cursor.h"

typedef struct GbmCounter GbmCounter;

/*
 * For the rows that the cursor's filter accepts; inputs are the aggregation's, as a target list.
 * Under a join they are its outputs, and its description says what else holds for the rows.
 * Lives in CurrentMemoryContext.  NULL if this execution has to see every row in the heap.
 */
extern GbmCounter *gbm_counter_create(GbmGroups *groups, GbmCursor *cursor, Relation heap,
                                      List *inputs, const GbmJoinedScan *join,
                                      ExprContext *econtext);

/*
 * The same for another partition, whose cursor has the same filter and a scope of the same shape
 * (input_shapes.h).  The two share all that was bound, and there must be no join.
 */
extern GbmCounter *gbm_counter_copy(const GbmCounter *original, GbmCursor *cursor, Relation heap,
                                    List *inputs, ExprContext *econtext);

/*
 * Adds rows of the range to the request, and pending ones straight to the groups.  Call it within
 * an attempt of the cursor's reader, with the groups tentative.  The result says which rows it has
 * left to the heap, for gbm_cursor_seek(), and lasts until the next call.
 *
 * While the groups have tallies, those take the place of the request, and of being tentative.
 */
extern const GbmVisibility *gbm_counter_absorb(GbmCounter *counter, GbmWindow range,
                                               GbmCellRequest *request);

#endif
