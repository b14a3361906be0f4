/*
 * on_insert.h
 *	  The share of maintenance that falls to inserters, which keeps the pending list short.
 */
#ifndef GBM_ON_INSERT_H
#define GBM_ON_INSERT_H

#include "utils/relcache.h"

/* Frees orphans, without waiting.  On a full disk they are the only room for a pending page. */
extern void gbm_reclaim_on_insert(Relation index);

/*
 * For an inserter that has lengthened the pending list, and holds no buffer lock.  It flushes and
 * merges if that is due.  If another backend is doing so and has fallen behind, it waits for a
 * bounded time.  This is optional work, as optional_work.h defines it.  A bulk load
 * merges less often.
 */
extern void gbm_maintain_on_insert(Relation index, bool is_bulk);

#endif
