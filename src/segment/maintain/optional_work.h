/*
 * optional_work.h
 *	  Runs maintenance that a statement can do without, so that its failure is only a warning.
 */
#ifndef GBM_OPTIONAL_WORK_H
#define GBM_OPTIONAL_WORK_H

#include "utils/relcache.h"

/*
 * The work must take and release its own locks, and leave the index sound wherever it stops.
 * Returns false if it failed.  Cancels, lock conflicts and corruption are still raised.  Where no
 * subtransaction may start, which is in parallel mode before PostgreSQL 17, the work is left
 * undone.
 */
extern bool gbm_try_optional_work(Relation index, void (*work)(void *argument), void *argument);

#endif
