/*
 * row_map_writer.h
 *	  Writing a segment's row map, from TIDs that need not fit in memory.
 */
#ifndef GBM_ROW_MAP_WRITER_H
#define GBM_ROW_MAP_WRITER_H

#include "segment/column/pieces.h"
#include "segment/segment.h"
#include "storage/bundle.h"

/* The slots are ascending TIDs.  Sets the segment's rows, blocks, highest offset and row map. */
extern void gbm_write_row_map(GbmPieces *tids, GbmBundleWriter *bundle, GbmSegment *segment);

#endif
