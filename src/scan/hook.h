/*
 * hook.h
 *	  What the planner folder offers to the access method.
 */
#ifndef GBM_PLANNER_H
#define GBM_PLANNER_H

#include "nodes/pathnodes.h"

/* Installs the planner hooks, their settings and the custom scan nodes.  For _PG_init(). */
extern void gbm_planner_init(void);

/* amcostestimate.  The planner also knows a gpubitmap index by this function. */
extern void gbm_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count,
                              Cost *startup_cost, Cost *total_cost, Selectivity *selectivity,
                              double *correlation, double *pages);

#endif
