/*
 * judge.h
 *	  Reads a heap page and says which of its rows a snapshot sees.
 */
#ifndef GBM_JUDGE_H
#define GBM_JUDGE_H

#include "storage/buf.h"
#include "utils/snapshot.h"

#include "verdicts/verdict.h"

/*
 * Fills in the page's verdict for an MVCC snapshot.  It is always right for that snapshot, even in
 * a transaction that has written.  Returns a transaction that has inserted, updated or deleted a
 * tuple on the page and is running for the snapshot, or InvalidTransactionId if there is none: only
 * then may other snapshots share the verdict.  Takes no predicate lock.  strategy may be NULL.
 */
extern TransactionId gbm_judge_page(Relation heap, BlockNumber block, Snapshot snapshot,
                                    BufferAccessStrategy strategy, GbmVerdict *verdict);

#endif
