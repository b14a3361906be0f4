/*
 * search.h
 *	  Filling maps with the strings of dictionaries that automata accept.
 */
#ifndef GBM_CPU_SEARCH_H
#define GBM_CPU_SEARCH_H

#include "engine/cpu/evaluation.h"

/* Runs the searches of each map that a task reads.  This comes before any task. */
extern void gbm_run_searches(GbmEvaluation *ev);

#endif
