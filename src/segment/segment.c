/*
 * segment.c
 *	  What follows from a segment's description: its age, and how an engine sees its blobs.
 */
#include "postgres.h"

#include "engine/engine.h"
#include "segment/segment.h"

#define YOUNG_ROWS (1u << 20)
#define YOUNG_BYTES (UINT64CONST(32) << 20)

bool
gbm_segment_is_young(const GbmSegment *segment)
{
	return !segment->from_build && segment->nrows < YOUNG_ROWS &&
	       segment->row_map.bundle->nbytes < YOUNG_BYTES;
}

static GbmBlobInfo
blob_info(const GbmSegment *segment, const GbmBlob *blob, GbmBlobKind kind)
{
	return (GbmBlobInfo){
		.id = gbm_blob_id(blob), .nbytes = blob->nbytes, .kind = kind, .nrows = segment->nrows};
}

GbmBlobInfo
gbm_segment_row_map_info(const GbmSegment *segment)
{
	return blob_info(segment, &segment->row_map, GBM_BLOB_ROW_MAP);
}

GbmBlobInfo
gbm_segment_dead_info(const GbmSegment *segment)
{
	GbmBlobInfo info = blob_info(segment, &segment->dead, GBM_BLOB_BITMAPS);

	info.nbitmaps = 1;
	return info;
}

GbmBlobInfo
gbm_segment_bitmaps_info(const GbmSegment *segment, int column)
{
	const GbmSegmentColumn *described = &segment->columns[column];
	GbmBlobInfo info = blob_info(segment, &described->bitmaps, GBM_BLOB_BITMAPS);

	info.nbitmaps = gbm_column_bitmap_count(described->encoding, described->ncodes);
	info.encoding = described->encoding;
	return info;
}

GbmBlobInfo
gbm_segment_keys_info(const GbmSegment *segment, int column)
{
	GbmBlob keys = segment->columns[column].dictionary;

	/* Engines have no use for the guide that follows. */
	keys.nbytes = gbm_column_value_count(&segment->columns[column]) * sizeof(uint64);
	return blob_info(segment, &keys, GBM_BLOB_KEYS);
}

GbmBlobInfo
gbm_segment_strings_info(const GbmSegment *segment, int column)
{
	const GbmSegmentColumn *described = &segment->columns[column];
	GbmBlobInfo info = blob_info(segment, &described->dictionary, GBM_BLOB_STRINGS);

	info.nbitmaps = (uint32) gbm_column_value_count(described);
	return info;
}
