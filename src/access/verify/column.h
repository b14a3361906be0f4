/*
 * column.h
 *	  Checking the codes that one column gives some of a segment's rows, and hashing their values.
 */
#ifndef GBM_VERIFY_COLUMN_H
#define GBM_VERIFY_COLUMN_H

#include "access/verify/blob.h"
#include "segment/key.h"

/* What a call allocates, for each row of its range. */
#define GBM_VERIFY_COLUMN_BYTES_PER_ROW 25

typedef struct GbmColumnCheck
{
	Relation index;
	const GbmKeyType *type;
	const GbmSegment *segment;
	int column;

	/* Of the ranges so far, dead rows included */
	uint64 nnulls;
	uint64 nentries;
} GbmColumnCheck;

/*
 * Adds the column's share to the fingerprint of each row in the range.  Its bitmaps have been
 * verified.  Raises index_corrupted, and is false if the pages have been reused.
 */
extern bool gbm_verify_column_range(GbmColumnCheck *check, GbmGroupRange range,
                                    uint64 *fingerprints);

#endif
