/*
 * window.h
 *	  A run of heap blocks.
 */
#ifndef GBM_WINDOW_H
#define GBM_WINDOW_H

#include "segment/segment.h"

/* The blocks from first up to, and without, end. */
typedef struct GbmWindow
{
	BlockNumber first;
	BlockNumber end;
} GbmWindow;

static inline GbmWindow
gbm_window_overlap(GbmWindow a, GbmWindow b)
{
	return (GbmWindow){Max(a.first, b.first), Min(a.end, b.end)};
}

static inline bool
gbm_window_is_empty(GbmWindow window)
{
	return window.first >= window.end;
}

static inline GbmWindow
gbm_segment_blocks(const GbmSegment *segment)
{
	return (GbmWindow){segment->first_block, segment->last_block + 1};
}

#endif
