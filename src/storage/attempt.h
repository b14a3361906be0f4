/*
 * attempt.h
 *	  Runs work that a statement can do without, so that its failure costs nothing but speed.
 */
#ifndef GBM_ATTEMPT_H
#define GBM_ATTEMPT_H

/*
 * Runs the work in a subtransaction, and in a memory context that is deleted afterwards.  Returns
 * the error that stopped it, if any, but raises cancels, lock conflicts and conflicts with
 * recovery.  The work changes nothing that a rollback would undo, but a rollback ends the
 * statement's report of its progress.  The caller holds no LWLock, and has asked
 * gbm_subtransaction_may_start().
 */
extern ErrorData *gbm_run_in_subtransaction(void (*work)(void *argument), void *argument,
                                            bool may_commit);

/*
 * The same, for work on what backends share.  False if it raised an error, which is logged, or if
 * it was not run because no subtransaction may start: in a parallel query before PostgreSQL 17.
 */
extern bool gbm_attempt(void (*work)(void *argument), void *argument);

#endif
