/*
 * shared_limit.h
 *	  How much dynamic shared memory a cache may take.
 */
#ifndef GBM_SHARED_LIMIT_H
#define GBM_SHARED_LIMIT_H

/* The cache's setting, or a quarter of what the system offers if that is less. */
extern uint64 gbm_shared_limit_bytes(int setting_kb);

#endif
