/*
 * reader.h
 *	  Turning a stored column back into entries, for a merge.
 */
#ifndef GBM_COLUMN_READER_H
#define GBM_COLUMN_READER_H

#include "segment/column/entries.h"
#include "segment/rows.h"

/* Raises index_corrupted unless values of this type can be stored in that way. */
extern void gbm_column_check_type(Relation index, const GbmKeyType *type,
                                  const GbmSegmentColumn *stored, int column);

/* Adds the room that gbm_column_read() needs. */
extern void gbm_column_add_size(const GbmKeyType *type, const GbmSegment *segment, int column,
                                GbmColumnSize *size);

/*
 * Appends the entries of the live rows, which it numbers from first_row, and the images that they
 * use.  An array's entries come by code, not by row.  False if the pages have been reused.
 */
extern bool gbm_column_read(Relation index, const GbmKeyType *type, const GbmSegment *segment,
                            int column, const GbmLiveRows *live, uint32 first_row,
                            GbmEntries *entries);

/*
 * For a column with a dictionary of images: the bytes of those that the live rows use.  It takes
 * the memory of their entries, and leaks that into CurrentMemoryContext.
 */
extern bool gbm_column_measure(Relation index, const GbmKeyType *type, const GbmSegment *segment,
                               int column, const GbmLiveRows *live, uint64 *image_bytes);

#endif
