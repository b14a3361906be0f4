/*
 * decode.h
 *	  Asks an engine for a column along with each row, and turns what it returns into values.
 *
 * The column is the driver's, and not an array.  Each value has the very bytes that were indexed.
 */
#ifndef GBM_DECODE_H
#define GBM_DECODE_H

#include "query/request/parts.h"

/* Where values that are passed by reference go. */
typedef struct GbmValueSpace
{
	MemoryContext context;
	Size nbytes;
	Size max_bytes;
} GbmValueSpace;

/* One column of some rows of one segment.  Row i is at place i * stride of both arrays. */
typedef struct GbmCodeRun
{
	uint64 *items; /* what the engine has returned, and afterwards Datums */
	bool *isnull;
	Size stride;
	uint32 nrows;
} GbmCodeRun;

/* A code's value is read together with the one before it, if no more than this many lie between. */
#define GBM_DECODE_MAX_GAP 16

/*
 * Does the engine return the column's 64-bit keys, less the least of them?  If it does not, it
 * returns codes, and the backend has to read the dictionary.
 */
extern bool gbm_decodes_from_keys(const GbmKeyType *type, const GbmSegmentColumn *column);

/* Returns the place in columns[] to use as an axis, for a column of the current segment. */
extern uint32 gbm_parts_decoded_column(GbmRequestParts *parts, int column);

/*
 * Within the reader's attempt.  Stops early, and leaves the run of no use, if the view expires or
 * the space comes to hold more than its max_bytes.
 */
extern void gbm_decode(GbmReader *reader, int segment, int column, GbmCodeRun run,
                       GbmValueSpace *space);

#endif
