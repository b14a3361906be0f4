/*
 * key_runs.h
 *	  Merging the rankings of a column's pieces into one dictionary, through the spool.
 *
 * A run is a piece's distinct keys, in order.
 */
#ifndef GBM_KEY_RUNS_H
#define GBM_KEY_RUNS_H

#include "engine/engine.h"
#include "segment/column/pieces.h"
#include "storage/bundle.h"

typedef struct GbmKeyRuns GbmKeyRuns;

/* Everything here leaks into CurrentMemoryContext. */
extern GbmKeyRuns *gbm_key_runs_begin(GbmKeyType *type, GbmSpool *spool);

/* Takes a piece's own ranking, of so many keys or images.  A piece without values has none. */
extern void gbm_key_runs_add(GbmKeyRuns *runs, int piece, const GbmEntries *entries,
                             const GbmRanking *ranking, uint32 nranked);

/* Returns the number of distinct keys. */
extern uint32 gbm_key_runs_merge(GbmKeyRuns *runs);

/* After the merge: a 64-bit key by its rank; the whole dictionary; a piece's ranks in that. */
extern uint64 gbm_key_runs_key(const GbmKeyRuns *runs, uint32 rank);
extern void gbm_key_runs_write(const GbmKeyRuns *runs, GbmBundleWriter *writer);
extern uint32 *gbm_key_runs_ranks(const GbmKeyRuns *runs, int piece);

#endif
