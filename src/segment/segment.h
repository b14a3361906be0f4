/*
 * segment.h
 *	  A segment as the directory describes it: some rows of the table, with bitmaps for each column.
 */
#ifndef GBM_SEGMENT_H
#define GBM_SEGMENT_H

#include "segment/scaling.h"
#include "storage/blob.h"

typedef struct GbmSegmentColumn
{
	GbmEncoding encoding;

	/*
	 * With a dictionary, a code is a rank in it.  Without one, a code is the key minus min_key, and
	 * some codes may belong to no row.  An array column always has one more code than its
	 * dictionary has values: the last stands for a NULL element.
	 */
	uint64 ncodes;
	GbmBlob dictionary;
	GbmBlob bitmaps;

	uint32 nnulls;  /* dead rows included */
	uint64 min_key; /* for 64-bit keys, if there is a value */
	uint64 max_key;
	uint32 ndistinct; /* keys, those of dead rows included */

	/*
	 * No fewer than the bits set in an array column's bitmaps; else nrows.  In a segment that is
	 * from_build, it counts each repeat of an element in a row too.  Facets rely on that.
	 */
	uint32 nentries;

	GbmScaling scaling;
	GbmBlob strays; /* absent unless scaling.nstrays > 0 */
} GbmSegmentColumn;

typedef struct GbmSegment
{
	uint32 nrows; /* dead rows included; never 0 */
	uint32 ndead;
	BlockNumber first_block; /* of the heap */
	BlockNumber last_block;
	uint32 max_offset;
	bool from_build; /* written by a build too large to be done again unasked */
	GbmBlob row_map; /* in one bundle with the columns' blobs */
	GbmBlob dead;    /* in a bundle of its own; absent while ndead is 0 */
	GbmSegmentColumn *columns;
} GbmSegment;

/* The number of codes that stand for a value. */
static inline uint64
gbm_column_value_count(const GbmSegmentColumn *column)
{
	return column->ncodes - (column->encoding == GBM_ENCODING_ELEMENTS);
}

static inline bool
gbm_column_is_scaled(const GbmSegmentColumn *column)
{
	return column->scaling.state == GBM_SCALING_USED;
}

static inline uint32
gbm_segment_live_rows(const GbmSegment *segment)
{
	return segment->nrows - segment->ndead;
}

/* Young segments change under the merge lock only.  A young segment never grows old. */
extern bool gbm_segment_is_young(const GbmSegment *segment);

/* How an engine sees a segment's blobs.  The blob must exist; keys must be 64-bit. */
extern GbmBlobInfo gbm_segment_row_map_info(const GbmSegment *segment);
extern GbmBlobInfo gbm_segment_dead_info(const GbmSegment *segment);
extern GbmBlobInfo gbm_segment_bitmaps_info(const GbmSegment *segment, int column);
extern GbmBlobInfo gbm_segment_keys_info(const GbmSegment *segment, int column);

/* The same for a dictionary of images (column/dictionary.h), which must have one at least. */
extern GbmBlobInfo gbm_segment_strings_info(const GbmSegment *segment, int column);

#endif
