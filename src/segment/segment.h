/*
 * segment.h
 *	  A segment as the directory describes it: some rows of the table, with bitmaps for each column.
 */
#ifndef GBM_SEGMENT_H
#define GBM_SEGMENT_H

#include "storage/blob.h"

typedef enum GbmScalingState
{
	GBM_SCALING_UNTRIED = 0, /* not a numeric column, or one written in format 1 */
	GBM_SCALING_DECLINED,    /* too many values would be strays, so the dictionary holds images */
	GBM_SCALING_USED
} GbmScalingState;

/*
 * How one segment gives 64-bit keys to a numeric column.  A usual value is integer / 10^scale, and
 * is shown with min_display + tag decimals.  Its key is
 *
 *		GBM_SCALED_ZERO_KEY + integer * 2^tag_bits + tag
 *
 * Any other value is a stray: NaN, an infinity, or one with too many digits.  A stray gets a key
 * that no usual value can have, in its place in the order: one beyond the usual integers, or one
 * with a tag above max_display - min_display.
 */
typedef struct GbmScaling
{
	GbmScalingState state;
	uint8 scale;
	uint8 tag_bits;
	uint8 min_display;
	uint8 max_display;
	int64 min_integer; /* of the usual values; both are 0 if every row is NULL */
	int64 max_integer;
	uint32 nstrays;     /* distinct ones, those of dead rows included */
	uint32 image_bytes; /* of the usual values of all rows, which a merge needs room for */
} GbmScaling;

#define GBM_SCALED_ZERO_KEY (UINT64CONST(1) << 63)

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
	uint32 nentries;  /* no fewer than the bits set in an array column's bitmaps; else nrows */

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

/* How an engine sees a segment's blobs.  The blob must exist; keys need a 64-bit key type. */
extern GbmBlobInfo gbm_segment_row_map_info(const GbmSegment *segment);
extern GbmBlobInfo gbm_segment_dead_info(const GbmSegment *segment);
extern GbmBlobInfo gbm_segment_bitmaps_info(const GbmSegment *segment, int column);
extern GbmBlobInfo gbm_segment_keys_info(const GbmSegment *segment, int column);

#endif
