/*
 * history.h
 *	  Numbers a table's rounds, and remembers the snapshots of some of them.
 *
 * Each round's snapshot covers that of the round before, so a snapshot that covers one round covers
 * all earlier ones.  The caller holds the arena's lock.
 */
#ifndef GBM_HISTORY_H
#define GBM_HISTORY_H

#include "verdicts/ended.h"
#include "verdicts/tables.h"

/* The newest round that the snapshot is known to cover, or 0. */
extern GbmRound gbm_history_covered(const GbmTable *table, const GbmEnded *ended);

/* Numbers a new round, whose snapshot covers the newest.  0 if there is no room for it. */
extern GbmRound gbm_history_add(GbmTable *table, const GbmEnded *ended);

#endif
