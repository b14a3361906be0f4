/*
 * time_pieces.h
 *	  Cuts one segment's codes of a time column into the pieces of a bucket expression.
 */
#ifndef GBM_TIME_PIECES_H
#define GBM_TIME_PIECES_H

#include "query/bind/bucket_edges.h"

#define GBM_MAX_PIECES (1u << 17)

typedef struct GbmTimeCutter
{
	GbmBucket *bucket;
	bool may_keep_keys; /* the user can do with pieces of a dictionary's keys, in place of codes */

	/*
	 * Pieces of keys, which segments that span the same times share.  They are in the memory of an
	 * earlier call, so set the count to 0 when that has gone.
	 */
	GbmPieces recent;
} GbmTimeCutter;

/* Piece i starts at the code starts[i] - base, but the first reaches down to code 0. */
typedef struct GbmCodePieces
{
	uint32 count;
	const uint64 *starts;
	uint64 base;
	bool are_keys; /* the starts are keys instead, which saves finding each in the dictionary */
	const NullableDatum *values;
} GbmCodePieces;

/*
 * Only the keys in the range get their right piece; others fall into the outermost ones.  If there
 * is none in the range, there is no piece.  False if there would be too many, or a key is not safe.
 */
extern bool gbm_cut_times(GbmTimeCutter *cutter, GbmKeyDictionary *dictionary, GbmCodeRange wanted,
                          uint32 max_pieces, GbmCodePieces *pieces);

#endif
