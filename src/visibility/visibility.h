/*
 * visibility.h
 *	  Which of an index's rows a snapshot sees, for whatever answers a query without the heap.
 *
 * For a range of heap blocks and a query's views, every row falls into one of three classes:
 * - it is left to the heap, alone or with its whole page, and the caller fetches it from there;
 * - it is hidden from the snapshot;
 * - it is visible, and the index can answer for it.
 *
 * A request whose selection names this object selects only the visible rows of the segments, and a
 * cursor that is given it returns only the rows left to the heap.  docs/queries.md argues why that
 * is exact.  Any number of these objects may exist at once.  They hold no lock and no buffer.
 */
#ifndef GBM_VISIBILITY_H
#define GBM_VISIBILITY_H

#include "segment/view.h"
#include "utils/snapshot.h"
#include "visibility/block_set.h"

typedef struct GbmVisibility
{
	Relation heap;
	Snapshot snapshot;
	MemoryContext context; /* holds all that describes the current range */

	/* What is left to the heap.  The set's range is the current one. */
	GbmBlockSet heap_blocks;
	const GbmTid *heap_tids; /* ascending, and on other pages than those */
	uint32 nheap_tids;
} GbmVisibility;

/* False if the current transaction must read every row from the heap.  Cheap. */
extern bool gbm_can_skip_heap(void);

/* Lives in CurrentMemoryContext.  Needs an MVCC snapshot, and gbm_can_skip_heap(). */
extern GbmVisibility *gbm_visibility_create(Relation heap, Snapshot snapshot);

/*
 * Classifies the rows of a range, for views that were fixed after the snapshot was taken.  The
 * first view is the driver's.  False if VACUUM got in the way: every page is then left to the heap,
 * and new views may do better.  Queries call this through gbm_reader_fix_visibility().
 */
extern bool gbm_visibility_fix(GbmVisibility *visibility, GbmView *const *views, int nviews,
                               GbmWindow range);

/* Leaves more pages to the heap.  Do so before anything has been answered for the range. */
extern void gbm_visibility_leave_blocks(GbmVisibility *visibility, GbmWindow blocks);

/*
 * Leaves single rows to the heap, given as ascending and distinct TIDs.  Call it once at most,
 * after the last gbm_visibility_leave_blocks() and before any request.  may_be_in_segments is false
 * if they are all pending in the driver.
 */
extern void gbm_visibility_leave_rows(GbmVisibility *visibility, const GbmTid *tids, uint32 ntids,
                                      bool may_be_in_segments);

/* Is the block in the range, and not left to the heap? */
static inline bool
gbm_visibility_answers_for(const GbmVisibility *visibility, BlockNumber block)
{
	const GbmBlockSet *blocks = &visibility->heap_blocks;

	return block >= blocks->range.first && block < blocks->range.end &&
	       !gbm_block_set_contains(blocks, block);
}

/* Does the snapshot see this pending row of the driver, on a block that is answered for? */
extern bool gbm_visibility_sees(GbmVisibility *visibility, GbmTid tid);

#endif
