/*
 * shared.h
 *	  What the participants in a parallel scan share: the blocks that are left, and their counts.
 */
#ifndef GBM_SCAN_SHARED_H
#define GBM_SCAN_SHARED_H

#include "port/atomics.h"
#include "scan/explain.h"
#include "storage/spin.h"

typedef struct GbmSharedScan
{
	pg_atomic_uint64 next_block;
	BlockNumber nblocks;
	BlockNumber piece_blocks;
	slock_t lock;
	GbmScanCounts worker_counts;
} GbmSharedScan;

extern void gbm_shared_scan_init(GbmSharedScan *shared);

/* Before each run, while there is no worker. */
extern void gbm_shared_scan_rewind(GbmSharedScan *shared, BlockNumber nblocks, int nparticipants,
                                   bool is_narrowed);

/* Empty if there are no more blocks. */
extern GbmWindow gbm_shared_scan_claim(GbmSharedScan *shared);

/* A worker hands in its counts, and the leader adds those of the workers to its own. */
extern void gbm_shared_scan_leave(GbmSharedScan *shared, GbmScanCounts *counts);

#endif
