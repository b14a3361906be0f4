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
#include "visibility/hidden_rows.h"

/*
 * A query reads up to this many unsettled pages, to find their verdicts for itself.  That spares it
 * a second request, for the matches on those pages.
 */
#define GBM_MAX_JUDGED_PAGES 256

/* What EXPLAIN ANALYZE shows.  It holds no pointer, so it can be shared. */
typedef struct GbmVisibilityCounts
{
	bool are_wanted;         /* counting the settled pages takes time */
	uint64 nsettled_pages;   /* not all-visible, and answered for by shared verdicts */
	uint64 njudged_pages;    /* read by the query to find their verdicts */
	uint64 nunsettled_pages; /* left to the heap for want of a verdict */
	uint64 nhidden_rows;     /* in the driver's segments, at most */
} GbmVisibilityCounts;

typedef struct GbmVisibility
{
	Relation heap;
	Snapshot snapshot;
	GbmVisibilityCounts *counts;
	MemoryContext context; /* holds all that describes the current range */

	/* What is left to the heap.  The set's range is the current one. */
	GbmBlockSet heap_blocks;
	const GbmTid *heap_tids; /* ascending, and on other pages than those */
	uint32 nheap_tids;

	/* For each segment of the driver, the rows to subtract outside heap_blocks; or NULL for none */
	GbmHiddenRows *hidden;

	/* The rest is private. */
	bool has_own_context;
	const GbmView *driver;
	bool has_verdicts;
	GbmVerdicts verdicts;
	GbmSettledPage *judged; /* by this query, in ascending order */
	uint32 njudged;
	GbmSettledPage *recent; /* the pages of pending rows, by a hash of the block */
} GbmVisibility;

/* False if the current transaction must read every row from the heap.  Cheap. */
extern bool gbm_can_skip_heap(void);

/* Lives in CurrentMemoryContext.  Needs an MVCC snapshot, and gbm_can_skip_heap(). */
extern GbmVisibility *gbm_visibility_create(Relation heap, Snapshot snapshot,
                                            GbmVisibilityCounts *counts);

/* After either failure, every page is left to the heap, and new views may do better. */
typedef enum GbmVisibilityOutcome
{
	GBM_VISIBILITY_FIXED,
	GBM_VISIBILITY_SAW_VACUUM,
	GBM_VISIBILITY_VIEW_EXPIRED /* the driver's */
} GbmVisibilityOutcome;

/*
 * Classifies the rows of a range, for views that were fixed after the snapshot was taken.  The
 * first view is the driver's.  The range may reach beyond the heap, if no row is pending there.
 * Queries call this through gbm_reader_fix_visibility().
 */
extern GbmVisibilityOutcome gbm_visibility_fix(GbmVisibility *visibility, GbmView *const *views,
                                               int nviews, GbmWindow range);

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
