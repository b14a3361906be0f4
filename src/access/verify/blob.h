/*
 * blob.h
 *	  Checking a stored blob against its format, without holding all of it in memory.
 *
 * Each raises index_corrupted, and is false if the pages have been reused.
 */
#ifndef GBM_VERIFY_BLOB_H
#define GBM_VERIFY_BLOB_H

#include "segment/segment.h"

/* Some whole groups of a segment's positions. */
typedef struct GbmGroupRange
{
	uint32 first;
	uint32 end;
} GbmGroupRange;

/* Takes one group that is not all zeros.  False stops the walk. */
typedef bool (*GbmGroupVisitor)(void *argument, uint32 bitmap, uint32 group, uint32 bits);

extern bool gbm_verify_row_map(Relation index, const GbmSegment *segment);
extern bool gbm_verify_bitmaps(Relation index, const GbmBlob *blob, GbmBlobInfo info);

/* Visits a range of each bitmap in turn, of a set that has been verified. */
extern bool gbm_walk_bitmaps(Relation index, const GbmBlob *blob, uint32 nbitmaps,
                             GbmGroupRange range, GbmGroupVisitor visit, void *argument);

#endif
