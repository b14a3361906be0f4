/*
 * ended.c
 *	  Compares snapshots by the transactions that have ended for them.
 */
#include "postgres.h"

#include "access/transam.h"

#include "verdicts/ended.h"

/* An id that is in use lies within 2^31 of the next to be given out. */
static uint64
widen(TransactionId xid, uint64 next)
{
	return next + (int32) (xid - (TransactionId) next);
}

static int
compare_xids(const void *a, const void *b)
{
	uint64 left = *(const uint64 *) a;
	uint64 right = *(const uint64 *) b;

	return (left > right) - (left < right);
}

GbmEnded *
gbm_ended_for(Snapshot snapshot)
{
	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());
	bool in_recovery = snapshot->takenDuringRecovery;
	const TransactionId *listed = in_recovery ? snapshot->subxip : snapshot->xip;
	uint32 nlisted = in_recovery ? (uint32) snapshot->subxcnt : snapshot->xcnt;
	GbmEnded *ended = palloc(GBM_ENDED_BYTES(nlisted));

	ended->xmax = widen(snapshot->xmax, next);
	ended->in_recovery = in_recovery;
	ended->nrunning = nlisted;
	for (uint32 i = 0; i < nlisted; i++)
		ended->running[i] = widen(listed[i], next);
	qsort(ended->running, nlisted, sizeof(uint64), compare_xids);
	return ended;
}

bool
gbm_ended_includes(const GbmEnded *ended, uint64 xid)
{
	return xid < ended->xmax &&
	       bsearch(&xid, ended->running, ended->nrunning, sizeof(uint64), compare_xids) == NULL;
}

bool
gbm_ended_covers(const GbmEnded *later, const GbmEnded *earlier)
{
	if (later->in_recovery != earlier->in_recovery || later->xmax < earlier->xmax)
		return false;
	for (uint32 i = 0; i < later->nrunning; i++)
	{
		if (gbm_ended_includes(earlier, later->running[i]))
			return false;
	}
	return true;
}
