/*
 * flush.h
 *	  Turning the pending list into segments.
 */
#ifndef GBM_FLUSH_H
#define GBM_FLUSH_H

#include "utils/relcache.h"

/* Flushes every row that is in the list at the call.  Hold the maintenance lock. */
extern void gbm_flush(Relation index);

/* Makes unpublished segments of pending rows.  Hold any of the index's locks. */
extern List *gbm_flush_write(Relation index, const char *rows, uint64 nbytes, size_t memory_bytes);

/* Tells inserters not to flush until the list is longer than this.  Hold the maintenance lock. */
extern void gbm_set_retry_pages(Relation index, uint32 npages);

#endif
