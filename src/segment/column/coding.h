/*
 * coding.h
 *	  Choosing a column's codes and their encoding.  The choice depends on the data alone.
 */
#ifndef GBM_CODING_H
#define GBM_CODING_H

#include "segment/column/pieces.h"
#include "segment/segment.h"

typedef struct GbmCoding
{
	GbmEncoding encoding;
	bool by_offset; /* a code is the key minus the minimum, and there is no dictionary */
} GbmCoding;

/*
 * The column has its nentries, ndistinct, min_key and max_key.  Within a piece, slots must be equal
 * exactly where keys are.  The option is a GbmEncoding, or GBM_ENCODING_AUTO.
 */
extern GbmCoding gbm_coding_choose(const GbmKeyType *type, int option,
                                   const GbmSegmentColumn *column, GbmPieces *pieces);

#endif
