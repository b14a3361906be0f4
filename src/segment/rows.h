/*
 * rows.h
 *	  A stored segment's rows as maintenance needs them: which are live, and their TIDs.
 *
 * Blobs are streamed, so memory follows what is kept and not what is read.  False means that the
 * pages have been reused.  Blobs that break their format raise index_corrupted.
 */
#ifndef GBM_ROWS_H
#define GBM_ROWS_H

#include "segment/segment.h"
#include "storage/blob_cursor.h"

/* The live rows, which are numbered from 0 in order of position. */
typedef struct GbmLiveRows
{
	uint32 count;
	uint32 ngroups;
	uint32 *groups; /* a literal for each group of positions, with the live ones set */
	uint32 *before; /* for each group, the live rows in earlier ones */
} GbmLiveRows;

/* Yields the TID of each position in turn, dead ones included. */
typedef struct GbmTidCursor
{
	const GbmSegment *segment;
	GbmBlobCursor blocks;
	GbmBlobCursor offsets;
	GbmRowMapBlock block;
	GbmRowMapBlock next_block;
	uint32 position;
} GbmTidCursor;

static inline bool
gbm_row_is_live(const GbmLiveRows *live, uint32 position)
{
	return (live->groups[position / GBM_GROUP_BITS] >> (position % GBM_GROUP_BITS)) & 1;
}

/* The bits of a group that stand for a row. */
static inline uint32
gbm_group_mask(uint32 nrows, uint32 group)
{
	uint32 left = nrows - group * GBM_GROUP_BITS;

	return left >= GBM_GROUP_BITS ? GBM_LITERAL_MASK : (1u << left) - 1;
}

/* Allocates in CurrentMemoryContext. */
extern bool gbm_live_rows_read(Relation index, const GbmSegment *segment, GbmLiveRows *live);

/* The same, as if only so many of the live rows were, from that one on. */
extern GbmLiveRows gbm_live_rows_part(const GbmLiveRows *live, uint32 first_row, uint32 count);

extern bool gbm_tid_cursor_open(GbmTidCursor *cursor, Relation index, const GbmSegment *segment);
extern bool gbm_tid_cursor_next(GbmTidCursor *cursor, GbmTid *tid);

/* Fills tids[live->count]. */
extern bool gbm_live_tids_read(Relation index, const GbmSegment *segment, const GbmLiveRows *live,
                               GbmTid *tids);

#endif
