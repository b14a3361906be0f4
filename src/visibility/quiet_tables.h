/*
 * quiet_tables.h
 *	  Remembers that a view's rows were all on all-visible pages, for as long as no WAL is written.
 *
 * Reading the visibility map takes a large part of a count's time, and grows with the table.  A
 * change clears its page's bit before it is logged.  So any change that a reading missed is logged
 * after the position that was noted beforehand.  While the WAL still ends there, such a change has
 * neither committed nor reached an index, and the pages are as good as all-visible.
 *
 * The other pages had no row of the view.  Nor do they of a later one, if that has the same
 * segments and no pending rows.
 */
#ifndef GBM_QUIET_TABLES_H
#define GBM_QUIET_TABLES_H

#include "access/xlogdefs.h"
#include "segment/view.h"
#include "segment/window.h"

/* Where the WAL ends.  Invalid if that tells nothing of the view, or is not worth asking. */
extern XLogRecPtr gbm_quiet_position(Relation heap, const GbmView *view, GbmWindow range);

/* For a range in which that was found after the position was taken. */
extern void gbm_note_quiet_range(const GbmView *view, GbmWindow range, XLogRecPtr position);

/* Is it known at the position?  A query must take that after its snapshot and its view. */
extern bool gbm_range_is_quiet(const GbmView *view, GbmWindow range, XLogRecPtr position);

#endif
