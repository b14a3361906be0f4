/*
 * stray_codes.h
 *	  The codes of those values of a scaled column that are not scaled integers (scaling.h).
 */
#ifndef GBM_STRAY_CODES_H
#define GBM_STRAY_CODES_H

#include "query/bind/ranges.h"
#include "query/read/reader.h"

/*
 * The result is in CurrentMemoryContext.  This reads no page if there is no stray.  When a read
 * fails it marks the reader's view expired.
 */
extern GbmRanges gbm_stray_codes(GbmReader *reader, GbmColumnRef ref, int segment);

#endif
