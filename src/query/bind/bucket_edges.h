/*
 * bucket_edges.h
 *	  Finds where a time bucket expression changes, without evaluating it on every value.
 */
#ifndef GBM_BUCKET_EDGES_H
#define GBM_BUCKET_EDGES_H

#include "query/bind/value_set.h"
#include "query/match/bucket.h"
#include "query/read/key_dictionary.h"

/* Stretches of keys, or of codes, in each of which the expression has one value. */
typedef struct GbmPieces
{
	uint32 count;
	uint64 *starts;        /* ascending */
	uint64 last;           /* where the last piece ends */
	NullableDatum *values; /* only a label can be NULL */
} GbmPieces;

/* Cuts keys into pieces.  False if there would be more than max_pieces, or a key is not safe. */
extern bool gbm_bucket_pieces(GbmBucket *bucket, uint64 first, uint64 last, uint32 max_pieces,
                              GbmPieces *pieces);

/* The same for a stored dictionary's codes.  Buckets that hold none of its keys cost nothing. */
extern bool gbm_bucket_pieces_of_codes(GbmBucket *bucket, GbmKeyDictionary *dictionary,
                                       GbmCodeRange codes, uint32 max_pieces, GbmPieces *pieces);

/* The set of the column's keys whose bucket lies in the ranges.  Unsafe keys are undecided. */
extern GbmValueSet *gbm_bucket_set(GbmBucket *bucket, GbmValueRanges *ranges);

/* For the planner: how many keys a typical bucket spans. */
extern double gbm_bucket_width(GbmBucket *bucket);

#endif
