/*
 * index_only.h
 *	  Presents decoded rows to a scan's filter and projection, as if they came from the heap.
 *
 * A decoded row is stored in the scan's own slot, with only the columns that are read.  The values
 * of indexed expressions go into a second slot, and the scan's expressions are prepared to take
 * them from there if the row is decoded, and to compute them if it comes from the heap.
 */
#ifndef GBM_INDEX_ONLY_H
#define GBM_INDEX_ONLY_H

#include "nodes/execnodes.h"
#include "scan/coverage.h"

typedef struct GbmIndexOnly GbmIndexOnly;

/* When the scan begins.  NULL if the driver lacks something that its filter or projection reads. */
extern GbmIndexOnly *gbm_index_only_create(ScanState *state, const GbmScope *scope, List *pushed);

/* The rows of one run.  See gbm_row_cursor_create() and gbm_pace_begin(). */
extern GbmRowCursor *gbm_index_only_open(GbmIndexOnly *only, GbmCursor *cursor,
                                         double rows_per_block, BlockNumber nblocks,
                                         bool start_small);

/* Stores a row in the scan's slot.  False if it needed a recheck, and fails that. */
extern bool gbm_index_only_store(GbmIndexOnly *only, const GbmRowCursor *rows, uint32 row);

/* Call this before the scan's slot gets rows from the heap. */
extern void gbm_index_only_leave(GbmIndexOnly *only);

/*
 * Call this whenever the executor stops.  If the plan is a cursor's, and stands at a decoded row,
 * this gives the slot the TID that WHERE CURRENT OF needs.
 */
extern void gbm_index_only_pause(GbmIndexOnly *only, Snapshot snapshot);

#endif
