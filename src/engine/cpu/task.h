/*
 * task.h
 *	  Running one task of a request, or one piece of its rows.
 */
#ifndef GBM_CPU_TASK_H
#define GBM_CPU_TASK_H

#include "engine/cpu/evaluation.h"

/* How many pieces the task can be cut into. */
extern uint32_t gbm_task_tile_count(const GbmEvaluation *ev, const GbmTask *task);

/* Confines the tasks that follow to one of npieces.  Tasks over one segment are cut alike. */
extern void gbm_task_choose_piece(GbmEvaluation *ev, uint32_t piece, uint32_t npieces);

/* Runs a task of the result or of a map, after those whose matches it reads and has not got. */
extern void gbm_task_run(GbmEvaluation *ev, const GbmTask *task);

#endif
