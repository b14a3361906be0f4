/*
 * bulk_delete.h
 *	  Marking rows dead.
 */
#ifndef GBM_BULK_DELETE_H
#define GBM_BULK_DELETE_H

#include "access/genam.h"

/*
 * Asks the callback about each live TID exactly once, and returns how many it called dead.  On
 * return no view that is fixed from now on holds any of them, and the delete counter has moved.
 */
extern uint64 gbm_bulk_delete(Relation index, IndexBulkDeleteCallback is_dead, void *argument);

#endif
