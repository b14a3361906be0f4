/*
 * maintenance.h
 *	  Rounds of flushing, merging and reclaiming, and the locks that each takes.
 */
#ifndef GBM_MAINTENANCE_H
#define GBM_MAINTENANCE_H

#include "utils/relcache.h"

/* Frees orphans, without waiting.  On a full disk they are the only room for a pending page. */
extern void gbm_reclaim_on_insert(Relation index);

/*
 * For an inserter that has lengthened the pending list.  Does what is due, unless it would wait.
 * This is optional work, as optional_work.h defines it.
 */
extern void gbm_maintain_on_insert(Relation index);

/*
 * The caller's ShareUpdateExclusiveLock on the table keeps these two and bulk deletes apart.  The
 * first is optional work too, and is false if it failed.
 */
extern bool gbm_maintain_on_vacuum(Relation index);
extern void gbm_maintain_fully(Relation index);

#endif
