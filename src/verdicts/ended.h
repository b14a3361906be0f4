/*
 * ended.h
 *	  The set of transactions that have ended for a snapshot, in a form that can be kept.
 *
 * Transaction ids have 64 bits here, since a set may outlive the 32-bit ones.
 */
#ifndef GBM_ENDED_H
#define GBM_ENDED_H

#include "utils/snapshot.h"

/* Every transaction below xmax has ended, but for those listed as running. */
typedef struct GbmEnded
{
	uint64 xmax;
	bool in_recovery; /* a standby lists subtransactions too, so the two kinds do not compare */
	uint32 nrunning;
	uint64 running[FLEXIBLE_ARRAY_MEMBER]; /* ascending */
} GbmEnded;

#define GBM_ENDED_BYTES(nrunning) (offsetof(GbmEnded, running) + (nrunning) * sizeof(uint64))

/*
 * Allocates in CurrentMemoryContext.  A snapshot does not list its own transaction, so if that has
 * an id, the set may wrongly include it.
 */
extern GbmEnded *gbm_ended_for(Snapshot snapshot);

extern bool gbm_ended_includes(const GbmEnded *ended, uint64 xid);

/* Has every transaction that had ended for the earlier snapshot ended for the later one? */
extern bool gbm_ended_covers(const GbmEnded *later, const GbmEnded *earlier);

#endif
