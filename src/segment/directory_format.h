/*
 * directory_format.h
 *	  The directory's bytes: a list of segments, each with its columns and its extents.
 */
#ifndef GBM_DIRECTORY_FORMAT_H
#define GBM_DIRECTORY_FORMAT_H

#include "lib/stringinfo.h"
#include "segment/segment.h"

/* Appends one segment.  A directory is any number of these, back to back. */
extern void gbm_directory_encode(StringInfo bytes, const GbmSegment *segment, int ncolumns);

/*
 * Decodes MAXALIGNed bytes, which the segments go on pointing into.  Returns NULL, or a sentence
 * on the first fault.  Whatever passes is safe to read through and to hand to an engine.
 */
extern const char *gbm_directory_decode(const char *bytes, size_t nbytes, int ncolumns,
                                        BlockNumber end_block, GbmSegment **segments,
                                        int *nsegments);

/* The format version that an index must declare before its directory may list this segment. */
extern uint32 gbm_directory_version_needed(const GbmSegment *segment, int ncolumns);

#endif
