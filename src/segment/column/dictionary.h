/*
 * dictionary.h
 *	  From a segment's codes back to keys and values, whether or not the column has a dictionary.
 *
 * A dictionary of 64-bit keys is uint64 keys[n], and then a guide for searches: the last key of
 * each whole run of GBM_GUIDE_STRIDE.  Any other is uint32 starts[n + 1], and then the images
 * (image.h) back to back.
 *
 * Codes must be below gbm_column_value_count().  False means that the pages have been reused.
 */
#ifndef GBM_DICTIONARY_H
#define GBM_DICTIONARY_H

#include "segment/key.h"
#include "segment/segment.h"

/* Part of the format, since no page records it. */
#define GBM_GUIDE_STRIDE 512

static inline uint32
gbm_dictionary_guide_count(const GbmSegmentColumn *column)
{
	return gbm_column_value_count(column) / GBM_GUIDE_STRIDE;
}

/* Are the column's keys in this segment 64-bit? */
static inline bool
gbm_column_has_keys(const GbmKeyType *type, const GbmSegmentColumn *column)
{
	return gbm_key_is_fixed(type) || (type->is_scalable && gbm_column_is_scaled(column));
}

/* The 64-bit keys of count consecutive codes. */
extern bool gbm_dictionary_keys(Relation index, const GbmSegmentColumn *column, uint64 first_code,
                                uint32 count, uint64 *keys);

/* Reads the whole guide of a stored dictionary of 64-bit keys. */
extern bool gbm_dictionary_guide(Relation index, const GbmSegmentColumn *column, uint64 *guide);

/*
 * The values of count consecutive codes, in a few large reads.  Values passed by reference are
 * aligned, not toasted, and in CurrentMemoryContext; they cannot be freed one by one.
 */
extern bool gbm_dictionary_values(Relation index, const GbmKeyType *type,
                                  const GbmSegmentColumn *column, uint64 first_code, uint32 count,
                                  Datum *values);

/*
 * For a dictionary that has images: those of count consecutive codes, back to back, and their
 * count + 1 starts, of which only the differences matter.  NULL in place of false.
 */
extern char *gbm_dictionary_images(Relation index, const GbmKeyType *type,
                                   const GbmSegmentColumn *column, uint64 first_code, uint32 count,
                                   uint32 *starts);

/* Where the images begin, in a dictionary that has them. */
static inline uint64
gbm_dictionary_images_offset(const GbmSegmentColumn *column)
{
	return (gbm_column_value_count(column) + 1) * sizeof(uint32);
}

/* The length of an image, from two stored starts.  Raises index_corrupted if it cannot be right. */
extern uint32 gbm_dictionary_image_bytes(Relation index, const GbmKeyType *type, uint32 start,
                                         uint32 end);

#endif
