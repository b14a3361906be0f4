/*
 * pool.h
 *	  The threads that help sessions with their jobs.
 *
 * A session always works on its own jobs, so it never waits for a thread.  Others join it while
 * fewer than the pool's size are at work, sessions included.  They are started when first needed.
 */
#ifndef GBM_POOL_H
#define GBM_POOL_H

#include "engine/engine.h"

extern void gbm_pool_set_size(uint32_t nthreads);
extern uint32_t gbm_pool_size(void);

/* As GbmHost's run_jobs().  A job may call it too.  Returns how many threads took part. */
extern uint32_t gbm_pool_run(uint32_t njobs, uint32_t max_threads, GbmJob job, void *argument);

#endif
