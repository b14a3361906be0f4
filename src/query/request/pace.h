/*
 * pace.h
 *	  Sizes each window of a scan by what the earlier ones held, so that its rows fit in work_mem.
 */
#ifndef GBM_PACE_H
#define GBM_PACE_H

#include "visibility/block_set.h"

/* The rows that a first window aims at, if the caller may well stop early. */
#define GBM_SMALL_WINDOW_ROWS 256

typedef struct GbmPace
{
	uint32 capacity; /* the rows to make room for in the next window */
	uint32 max_capacity;
	double window_blocks;
} GbmPace;

/* The most rows of this size in a window.  They take half of work_mem, unless that is tiny. */
extern uint32 gbm_pace_max_capacity(Size row_bytes);

/* The first window is sized for the rows expected in a block, or is small. */
extern GbmPace gbm_pace_begin(Size row_bytes, double rows_per_block, BlockNumber nblocks,
                              bool start_small);

/* The next window, at the start of the blocks that remain. */
extern GbmWindow gbm_pace_window(const GbmPace *pace, GbmWindow remaining);

/* Takes note that a window had so many rows, or more than there was room for. */
extern void gbm_pace_adapt(GbmPace *pace, GbmWindow window, double nrows, bool overflowed);

#endif
