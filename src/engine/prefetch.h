/*
 * prefetch.h
 *	  Asks for a line of memory that will soon be read or written.
 *
 * GCC takes a function that only prefetches for dead code, and drops its calls without a word.  The
 * empty statement prevents that, so "make lint" allows the builtin nowhere else.
 */
#ifndef GBM_PREFETCH_H
#define GBM_PREFETCH_H

static inline void
gbm_prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ __volatile__("");
}

static inline void
gbm_prefetch_to_write(const void *address)
{
	__builtin_prefetch(address, 1);
	__asm__ __volatile__("");
}

#endif
