/*
 * team.h
 *	  Running jobs side by side, on the threads that the host lends.
 *
 * Each thread has an evaluation of its own, with the request, the result and the maps of the one
 * that leads.  Jobs must not write what another job reads or writes, except atomically.
 */
#ifndef GBM_CPU_TEAM_H
#define GBM_CPU_TEAM_H

#include "engine/cpu/evaluation.h"

/*
 * What a job allocates GBM_FOR_PHASE lasts to its end, and GBM_FOR_CALL to the end of the leader's
 * call.  ev->thread picks any state that the caller keeps for each thread.
 */
typedef void (*GbmTeamJob)(GbmEvaluation *ev, uint32_t number, void *argument);

/* An upper bound on ev->thread, exclusive.  It is 1 if the host lends no threads. */
static inline uint32_t
gbm_team_size(const GbmEvaluation *ev)
{
	return ev->call.host->run_jobs != NULL ? GBM_MAX(ev->call.host->nthreads, 1) : 1;
}

/*
 * Runs the jobs from 0 to njobs - 1, starting them in that order, with ev->thread below
 * max_threads.  If one fails, so does the leader's call.  The leader must hold nothing
 * GBM_FOR_PHASE, and a job may not call this.
 */
extern void gbm_team_run(GbmEvaluation *leader, uint32_t njobs, uint32_t max_threads,
                         GbmTeamJob job, void *argument);

#endif
