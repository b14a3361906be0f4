/*
 * launcher.h
 *	  Which databases have a verdict worker, and the launch of one on demand.
 *
 * A worker holds its database's post from the time it has connected until it exits.
 */
#ifndef GBM_LAUNCHER_H
#define GBM_LAUNCHER_H

/*
 * Notes that the current database has work for a worker, and returns true if it has one.  If not,
 * asks for one, at most once a second.  Never waits.
 */
extern bool gbm_launcher_ask(void);

/* The current database's worker, or 0. */
extern int gbm_launcher_worker_pid(void);

/* The rest is for the worker.  False if the post is no longer on offer. */
extern bool gbm_launcher_take_post(void);

/* For how long nobody has asked for this worker. */
extern uint64 gbm_launcher_idle_ns(void);

#endif
