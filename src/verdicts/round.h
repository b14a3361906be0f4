/*
 * round.h
 *	  Judges some of a table's pages under one snapshot, and publishes their verdicts.
 */
#ifndef GBM_ROUND_H
#define GBM_ROUND_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "verdicts/tables.h"

typedef struct GbmRoundResult
{
	uint32 nread;   /* heap pages */
	bool published; /* some verdict */
	bool has_more;  /* another round would find pages to judge at once */
} GbmRoundResult;

/* Under the arena's lock: might a round find anything to do? */
extern bool gbm_round_is_due(const GbmTable *table);

/*
 * Takes some milliseconds, and does nothing if another round is under way or the snapshot is older
 * than the last round's.  The caller holds a lock on the heap, and its transaction has no id.  It
 * may raise any error, which leaves the verdicts sound and delays the table's next round.
 */
extern GbmRoundResult gbm_round_run(const GbmVerdicts *verdicts, Relation heap, Snapshot snapshot);

#endif
