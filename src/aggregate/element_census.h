/*
 * element_census.h
 *	  Finds out whether a segment's arrays repeat an element, which its bitmaps cannot show.
 *
 * A row has one bit for an element, however often it has the element.  So no array repeats one
 * exactly if the bits are as many as the elements were.  That number is known for a segment of a
 * large build, and for any segment if the index has the array's cardinality() as a column too.
 *
 * The finding takes in dead rows.  So it depends on the stored blobs alone, and is shared as a
 * derived blob.
 */
#ifndef GBM_ELEMENT_CENSUS_H
#define GBM_ELEMENT_CENSUS_H

#include "query/read/reader.h"

/* Without a call to an engine: false if the census cannot be taken, or is known to find repeats. */
extern bool gbm_may_be_free_of_repeats(const GbmScope *driver, const GbmSegment *segment,
                                       int column);

/* Takes the census if need be, within the reader's attempt.  Check the reader afterwards. */
extern bool gbm_is_free_of_repeats(GbmReader *reader, int segment, int column);

#endif
