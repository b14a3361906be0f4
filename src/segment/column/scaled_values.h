/*
 * scaled_values.h
 *	  From the keys of a scaled column (scaling.h) back to its values, exactly as they were stored.
 *
 * False means that the pages have been reused.
 */
#ifndef GBM_SCALED_VALUES_H
#define GBM_SCALED_VALUES_H

#include "segment/column/entries.h"
#include "segment/segment.h"

/* The keys of the column's strays, ascending, in CurrentMemoryContext. */
extern bool gbm_stray_keys(Relation index, const GbmSegmentColumn *column, uint64 **keys);

/*
 * The values are in CurrentMemoryContext, and cannot be freed one by one.  A key that no value has
 * gives a value that keeps the order, so that all the keys between the column's extremes can be
 * searched.
 */
extern bool gbm_scaled_values(Relation index, const GbmSegmentColumn *column, const uint64 *keys,
                              uint32 count, Datum *values);

/* The most bytes that gbm_scaled_images() adds for this many entries. */
extern uint64 gbm_scaled_image_bytes(const GbmSegmentColumn *column, uint64 nentries);

/* Replaces the keys in the slots, from this entry on, by the numbers of images that it adds. */
extern bool gbm_scaled_images(Relation index, const GbmSegmentColumn *column, GbmEntries *entries,
                              uint32 first_entry);

#endif
