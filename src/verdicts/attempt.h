/*
 * attempt.h
 *	  Runs work on the shared verdicts so that its failure costs a query nothing but speed.
 */
#ifndef GBM_ATTEMPT_H
#define GBM_ATTEMPT_H

/*
 * Runs the work in a subtransaction, and in a memory context that is deleted afterwards.  False if
 * it raised an error, which is logged, or if it was not run because no subtransaction may start: in
 * a parallel query before PostgreSQL 17.  Cancels and conflicts with recovery are still raised.
 * The caller holds no LWLock.
 */
extern bool gbm_attempt(void (*work)(void *argument), void *argument);

#endif
