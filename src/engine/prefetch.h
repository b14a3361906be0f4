/*
 * prefetch.h
 *	  Asks for a line of memory that will soon be read or written.
 *
 * GCC takes a function that only prefetches for dead code, and drops its calls without a word.  The
 * empty statement prevents that, so "make lint" allows the builtin nowhere else.
 */
#ifndef GBM_PREFETCH_H
#define GBM_PREFETCH_H

#include <stddef.h>

static inline void
gbm_prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ __volatile__("");
}

/*
 * For a stream: the line so many bytes on, which need not exist.  It goes to the second-level
 * cache, which can wait for more lines at once than the first.
 */
static inline void
gbm_prefetch_far(const void *address, size_t nbytes)
{
	__builtin_prefetch((const char *) address + nbytes, 0, 2);
	__asm__ __volatile__("");
}

static inline void
gbm_prefetch_to_write(const void *address)
{
	__builtin_prefetch(address, 1);
	__asm__ __volatile__("");
}

#endif
