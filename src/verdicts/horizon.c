/*
 * horizon.c
 *	  Flushes no more of the WAL than a snapshot needs.
 *
 * An ordinary commit is flushed before anyone sees it, but an asynchronous one is not.  The commit
 * log tells where each of those lies.  To know which transactions to look up, the processes share a
 * baseline: a snapshot for which all that had ended is known to be flushed.
 */
#include "postgres.h"

#include "compat.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "utils/memutils.h"

#include "internals/wal_pages.h"
#include "storage/test_point.h"
#include "verdicts/horizon.h"

/* Beyond either of these, it is cheaper or simpler to flush everything. */
#define MAX_BASELINE_RUNNING 512
#define MAX_LOOKUPS 4096

typedef union Baseline
{
	GbmEnded ended; /* at first it is empty */
	char room[GBM_ENDED_BYTES(MAX_BASELINE_RUNNING)];
} Baseline;

typedef struct Shared
{
	LWLock lock;
	Baseline baseline;
} Shared;

/* The last snapshot of this process and its horizon, so that a query's partitions share one. */
static GbmEnded *last_ended;
static GbmWalPosition last_horizon;

static void
initialize_shared(void *memory)
{
	Shared *shared = memory;

	memset(shared, 0, sizeof(Shared));
	LWLockInitialize(&shared->lock, LWLockNewTrancheId());
}

static Shared *
get_shared(void)
{
	static Shared *shared;

	if (unlikely(shared == NULL))
	{
		shared = gbm_attach_shared_memory("gpubitmap horizon", sizeof(Shared), initialize_shared);
		LWLockRegisterTranche(shared->lock.tranche, "GpuBitmapHorizon");
	}
	return shared;
}

GbmWalPosition
gbm_wal_readable_end(void)
{
	GbmWalPosition end;

	end.lsn =
		RecoveryInProgress() ? GetXLogReplayRecPtr(&end.timeline) : GetFlushRecPtr(&end.timeline);
	return end;
}

GbmWalPosition
gbm_wal_logged_end(void)
{
	if (RecoveryInProgress())
	{
		GbmWalPosition end;

		end.lsn = GetXLogReplayRecPtr(&end.timeline);
		return end;
	}
	return (GbmWalPosition){GetWALInsertionTimeLine(), gbm_wal_last_record_end()};
}

GbmWalPosition
gbm_horizon_of_present(void)
{
	if (!RecoveryInProgress())
		XLogFlush(gbm_wal_last_record_end());
	return gbm_wal_readable_end();
}

/* The caller holds XactTruncationLock.  What has left the commit log was flushed long ago. */
static XLogRecPtr
commit_lsn(const GbmEnded *ended, uint64 full_xid)
{
	TransactionId xid = (TransactionId) full_xid;

	if (!gbm_ended_includes(ended, full_xid) || TransactionIdPrecedes(xid, gbm_oldest_clog_xid()))
		return InvalidXLogRecPtr;
	return TransactionIdGetCommitLSN(xid);
}

/* A position after the commit records of all that have ended since the baseline. */
static XLogRecPtr
last_commit_since(const GbmEnded *baseline, const GbmEnded *ended)
{
	XLogRecPtr last = InvalidXLogRecPtr;

	if (baseline->xmax == 0 || ended->xmax > baseline->xmax + MAX_LOOKUPS)
		return gbm_wal_last_record_end();

	LWLockAcquire(XactTruncationLock, LW_SHARED);
	for (uint32 i = 0; i < baseline->nrunning; i++)
	{
		XLogRecPtr lsn = commit_lsn(ended, baseline->running[i]);

		last = Max(last, lsn);
	}
	for (uint64 xid = baseline->xmax; xid < ended->xmax; xid++)
	{
		XLogRecPtr lsn = commit_lsn(ended, xid);

		last = Max(last, lsn);
	}
	LWLockRelease(XactTruncationLock);
	return last;
}

/* A snapshot that leaves out its own running transaction must not become the baseline. */
static void
flush_commits(const GbmEnded *ended, bool may_advance)
{
	Shared *shared = get_shared();
	GbmEnded *current = &shared->baseline.ended;
	Baseline baseline;

	LWLockAcquire(&shared->lock, LW_SHARED);
	memcpy(&baseline, current, GBM_ENDED_BYTES(current->nrunning));
	LWLockRelease(&shared->lock);
	if (gbm_ended_covers(&baseline.ended, ended))
		return;

	XLogFlush(last_commit_since(&baseline.ended, ended));

	if (!may_advance || ended->nrunning > MAX_BASELINE_RUNNING)
		return;
	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	if (ended->xmax >= current->xmax)
		memcpy(current, ended, GBM_ENDED_BYTES(ended->nrunning));
	LWLockRelease(&shared->lock);
}

static void
remember(const GbmEnded *ended, GbmWalPosition horizon)
{
	GbmEnded *copy = MemoryContextAlloc(TopMemoryContext, GBM_ENDED_BYTES(ended->nrunning));

	memcpy(copy, ended, GBM_ENDED_BYTES(ended->nrunning));
	if (last_ended != NULL)
		pfree(last_ended);
	last_ended = copy;
	last_horizon = horizon;
}

GbmWalPosition
gbm_horizon_of_snapshot(const GbmEnded *ended)
{
	bool has_written = TransactionIdIsValid(GetTopTransactionIdIfAny());

	if (!has_written && last_ended != NULL && gbm_ended_covers(last_ended, ended) &&
	    last_horizon.timeline == gbm_wal_readable_end().timeline)
		return last_horizon;

	if (!ended->in_recovery && !gbm_test_point("flush_commits"))
		flush_commits(ended, !has_written || gbm_test_point("baseline_from_readers"));

	/* A parallel worker does not know where its leader's last record ends. */
	if (has_written && !gbm_test_point("flush_own_writes"))
		XLogFlush(IsParallelWorker() ? gbm_wal_last_record_end() : XactLastRecEnd);

	GbmWalPosition horizon = gbm_wal_readable_end();

	if (!has_written)
		remember(ended, horizon);
	return horizon;
}
