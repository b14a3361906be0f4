/*
 * verify_segment.h
 *	  Checking one segment against its format and against the directory.
 */
#ifndef GBM_VERIFY_SEGMENT_H
#define GBM_VERIFY_SEGMENT_H

#include "segment/key.h"
#include "segment/segment.h"

/* The rows that are not dead. */
typedef struct GbmVerifiedRows
{
	uint32 count;
	GbmTid *tids;
	uint64 *fingerprints;
} GbmVerifiedRows;

/* Raises index_corrupted.  False if the pages have been reused.  Leaks into the current context. */
extern bool gbm_verify_segment(Relation index, GbmKeyType *types, const GbmSegment *segment,
                               GbmVerifiedRows *rows);

#endif
