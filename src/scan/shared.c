/*
 * shared.c
 *	  Deals out a table's blocks to the participants in a parallel scan.
 */
#include "postgres.h"

#include "access/parallel.h"

#include "scan/shared.h"

#define PIECES_PER_PARTICIPANT 4
#define NARROWED_PIECES_PER_PARTICIPANT 2 /* an engine fills its maps anew for each */
#define MIN_PIECE_BLOCKS 64

void
gbm_shared_scan_init(GbmSharedScan *shared)
{
	memset(shared, 0, sizeof(GbmSharedScan));
	SpinLockInit(&shared->lock);
}

void
gbm_shared_scan_rewind(GbmSharedScan *shared, BlockNumber nblocks, int nparticipants,
                       bool is_narrowed)
{
	int npieces = is_narrowed ? NARROWED_PIECES_PER_PARTICIPANT : PIECES_PER_PARTICIPANT;

	pg_atomic_init_u64(&shared->next_block, 0);
	shared->nblocks = nblocks;
	shared->piece_blocks = Max(MIN_PIECE_BLOCKS, nblocks / (nparticipants * npieces) + 1);
}

GbmWindow
gbm_shared_scan_claim(GbmSharedScan *shared)
{
	uint64 first = pg_atomic_fetch_add_u64(&shared->next_block, shared->piece_blocks);

	return (GbmWindow){Min(first, shared->nblocks),
	                   Min(first + shared->piece_blocks, shared->nblocks)};
}

void
gbm_shared_scan_leave(GbmSharedScan *shared, GbmScanCounts *counts)
{
	SpinLockAcquire(&shared->lock);
	if (IsParallelWorker())
		gbm_scan_counts_add(&shared->worker_counts, counts);
	else
		gbm_scan_counts_add(counts, &shared->worker_counts);
	SpinLockRelease(&shared->lock);
}
