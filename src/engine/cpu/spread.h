/*
 * spread.h
 *	  Dividing a request's tasks among the threads of a team.
 */
#ifndef GBM_CPU_SPREAD_H
#define GBM_CPU_SPREAD_H

#include "engine/cpu/evaluation.h"

/* Runs all tasks of the result.  False, having done nothing, if there is only one thread for it. */
extern bool gbm_spread_tasks(GbmEvaluation *ev);

#endif
