/*
 * hook.h
 *	  Makes GpuBitmapAggregate known to the planner.
 */
#ifndef GBM_AGGREGATE_HOOK_H
#define GBM_AGGREGATE_HOOK_H

/* Registers the node, its setting and its planner hook.  For _PG_init(). */
extern void gbm_aggregate_init(void);

#endif
