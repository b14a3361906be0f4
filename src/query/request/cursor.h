/*
 * cursor.h
 *	  The TIDs that a filter accepts, in heap order, one window of blocks at a time.
 *
 * Windows are sized so that their TIDs fit in work_mem.  Between two calls a cursor holds no lock,
 * no pin and nothing on the GPU.
 */
#ifndef GBM_CURSOR_H
#define GBM_CURSOR_H

#include "query/request/batch.h"
#include "query/request/candidates.h"
#include "query/request/pace.h"

typedef struct GbmCursor
{
	/* The latest window's rows: ascending and distinct */
	GbmTid *tids;
	uint32 ntids;
	bool need_recheck;

	GbmReader *reader;
	MemoryContext context;
	GbmSelection selection; /* its window is what remains to be read */
	GbmCandidates candidates;
	GbmPace pace; /* its capacity is for the engine's rows, to which candidates are added */
	uint32 allocated;
	bool is_held; /* by a consumer of its scan, which then keeps its memory until a rescan */
	bool overflowed;
	bool has_single_rows; /* the visibility's heap_tids have yet to be returned */
} GbmCursor;

/*
 * Lives in CurrentMemoryContext.  The first window is sized for the rows expected in a block, and
 * is small if the caller may well stop early.
 */
extern GbmCursor *gbm_cursor_create(GbmReader *reader, const GbmFilter *filter,
                                    double rows_per_block, BlockNumber nblocks, bool start_small);

/*
 * Sets the blocks to read next.  With a visibility, the cursor returns only what that leaves to the
 * heap, and its windows need not ascend.
 */
extern void gbm_cursor_seek(GbmCursor *cursor, GbmWindow range, const GbmVisibility *visibility);

/* Moves to the next window that has a row.  False at the end of the range. */
extern bool gbm_cursor_next(GbmCursor *cursor);

#endif
