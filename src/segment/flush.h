/*
 * flush.h
 *	  Turning the pending list into segments.
 */
#ifndef GBM_FLUSH_H
#define GBM_FLUSH_H

#include "access/genam.h"

/*
 * Flushes every row that is in the list at the call.  Hold the maintenance lock.  Given a callback,
 * drops the dead rows unread, so that one which cannot be sorted does not stop VACUUM for good.
 * Returns how many it dropped.
 */
extern uint64 gbm_flush(Relation index, IndexBulkDeleteCallback is_dead, void *argument);

#endif
