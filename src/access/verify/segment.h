/*
 * segment.h
 *	  Checking one segment against its format and against the directory.
 */
#ifndef GBM_VERIFY_SEGMENT_H
#define GBM_VERIFY_SEGMENT_H

#include "segment/key.h"
#include "segment/segment.h"

typedef struct GbmSegmentVerifier
{
	Relation index;
	GbmKeyType *types;
	size_t memory_bytes;

	/* Takes each row that is not dead. */
	void (*add_row)(struct GbmSegmentVerifier *verifier, GbmTid tid, uint64 fingerprint);
} GbmSegmentVerifier;

/* Raises index_corrupted.  False if the pages have been reused, perhaps after some rows. */
extern bool gbm_verify_segment(GbmSegmentVerifier *verifier, const GbmSegment *segment);

#endif
