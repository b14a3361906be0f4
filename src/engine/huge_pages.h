/*
 * huge_pages.h
 *	  Large memory takes fewer faults, and fewer misses of the TLB, in huge pages.
 */
#ifndef GBM_HUGE_PAGES_H
#define GBM_HUGE_PAGES_H

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#define GBM_HUGE_PAGE_BYTES ((uintptr_t) 2 << 20)

/* For memory that has not been touched.  The kernel need not agree. */
static inline void
gbm_ask_for_huge_pages(void *memory, size_t nbytes)
{
	size_t skipped_bytes = -(uintptr_t) memory % GBM_HUGE_PAGE_BYTES;

	if (nbytes >= skipped_bytes + GBM_HUGE_PAGE_BYTES)
		(void) madvise((char *) memory + skipped_bytes,
		               (nbytes - skipped_bytes) & ~(GBM_HUGE_PAGE_BYTES - 1), MADV_HUGEPAGE);
}

#endif
