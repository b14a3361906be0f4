/*
 * candidates.h
 *	  The pending rows that a filter may accept.
 */
#ifndef GBM_CANDIDATES_H
#define GBM_CANDIDATES_H

#include "query/bind/filter.h"
#include "query/read/reader.h"

/* As gbm_view_next_pending() reads it. */
typedef struct GbmPendingRow
{
	int index; /* in the scope */
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
} GbmPendingRow;

/* Does the filter accept the row?  Leaves of other indexes count as undecided. */
extern GbmAnswer gbm_pending_row_judge(const GbmFilter *filter, const GbmPendingRow *row);

/* Reads one index's pending rows, but for some that a filter is sure to reject. */
typedef struct GbmPendingScan
{
	const GbmView *view;
	uint64 nrows; /* skipped or read so far */

	/* The rows of the view's columns that are not skipped.  The caller may take some by itself. */
	uint32 *kept;
	uint32 nkept;
	uint32 next_kept;
	bool is_thorough; /* gbm_pending_row_judge() would reject none of them */
	uint64 next_place;

	/* The current row */
	uint64 place; /* as a cursor of gbm_view_next_pending() */
	GbmTid tid;
	GbmPendingRow row;
} GbmPendingScan;

/* Allocates in CurrentMemoryContext. */
extern void gbm_pending_scan_begin(GbmPendingScan *scan, const GbmReader *reader, int index,
                                   const GbmFilter *filter);
extern bool gbm_pending_scan_next(GbmPendingScan *scan);

typedef struct GbmCandidates
{
	uint64 view_generation; /* of the reader, when these were found; 0 for never */
	uint32 count;
	GbmTid *tids; /* ascending and distinct */
	bool need_recheck;
} GbmCandidates;

/*
 * Brings *candidates, which starts zeroed and belongs to one filter, up to date with the reader's
 * views.  A row that is pending in one index is judged by that index's columns alone.
 */
extern void gbm_candidates_update(GbmCandidates *candidates, GbmReader *reader,
                                  const GbmFilter *filter, MemoryContext context);

/* Sorts TIDs, and returns how many distinct ones now stand at the front. */
extern uint32 gbm_sort_tids(GbmTid *tids, uint32 count);

#endif
