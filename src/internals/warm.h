/*
 * warm.h
 *	  Brings what will soon be touched of the buffer pool into the processor's caches.
 *
 * Reading a page of a large pool is a chain of cache and TLB misses: two in the buffer table, then
 * the buffer's descriptor, the page's header and its contents.  The atomic instructions of pins and
 * locks keep the processor from starting on the next page meanwhile.  So each link is followed here
 * for a batch of pages, in a loop without such instructions, and the misses overlap.
 */
#ifndef GBM_WARM_H
#define GBM_WARM_H

#include "storage/bufpage.h"
#include "utils/relcache.h"

#define GBM_WARM_PAGES 16

/*
 * Fetches the table entries, descriptors and page headers of at most GBM_WARM_PAGES blocks.  Starts
 * no read, waits for no lock and leaves no pin.  Sets pages[i] to where blocks[i] was a moment ago,
 * or to NULL.  That memory can be read, but may hold anything.
 */
extern void gbm_warm_blocks(Relation relation, const BlockNumber *blocks, int count, Page *pages);

#endif
