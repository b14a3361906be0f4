/*
 * view.h
 *	  The contents of an index at one instant: its segments and its pending rows.
 *
 * A view holds, exactly once, every row whose insertion into the index ended before the view was
 * fixed and that VACUUM has not removed.  It takes no lock and no pin.  Maintenance may reuse its
 * segments' pages at any time; a reader that finds so calls gbm_view_expired() and fixes another.
 */
#ifndef GBM_VIEW_H
#define GBM_VIEW_H

#include "segment/key.h"
#include "segment/pending_columns.h"
#include "segment/segment.h"

typedef struct GbmView
{
	Relation index;
	uint64 delete_counter; /* read in one instant with the rest */
	GbmBlobId directory_id;
	int nsegments;
	const GbmSegment *segments; /* by ascending first_block; their blocks may overlap */
	uint64 pending_bytes;

	/* The pending rows, if they were asked for: the first ones, and a private copy of the rest */
	GbmPendingColumns columns;
	char *rest;
} GbmView;

/*
 * The view lasts until CurrentMemoryContext is reset.  Its segments are shared with the backend's
 * other views of the same directory.  If pages are reused meanwhile, this starts again by itself, a
 * bounded number of times.  Without with_pending, pending_bytes is an estimate, for the planner.
 */
extern GbmView *gbm_view_fix(Relation index, bool with_pending);

/* The metapage's count of finished bulk deletes, as of now. */
extern uint64 gbm_view_current_delete_counter(Relation index);

/*
 * Call this when a read through the view has failed.  It raises index_corrupted if the index still
 * has the view's directory, since no maintenance can then explain the failure.
 */
extern void gbm_view_expired(const GbmView *view);

/*
 * A reader's last resort after GBM_VIEW_TRIES expired views in a row: between these calls no page
 * of a view fixed inside them is reused.  Flushes and merges wait for it, and so may the inserters
 * that run them, so return no row meanwhile.  A standby cannot hold back replay, and raises
 * SQLSTATE 40001.
 */
#define GBM_VIEW_TRIES 10
extern void gbm_view_hold_maintenance(Relation index);
extern void gbm_view_release_maintenance(Relation index);

/*
 * Repeats an attempt to read view->index until it returns true, with that last resort.  The attempt
 * reads the metapage for itself, and must set view->directory_id from it.
 */
extern void gbm_view_persevere(GbmView *view, bool (*attempt)(GbmView *view, void *argument),
                               void *argument);

/*
 * Reads the pending row at *cursor, which starts at 0, and advances it.  False at the end.  Values
 * are as aminsert got them (an array is one value), detoasted, and point into the view.  For a row
 * of view->columns the cursor is its number there.
 */
extern bool gbm_view_next_pending(const GbmView *view, uint64 *cursor, GbmTid *tid, Datum *values,
                                  bool *isnull);

/* How many pending rows follow those of view->columns. */
extern uint64 gbm_view_count_rest(const GbmView *view);

#endif
