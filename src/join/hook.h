/*
 * hook.h
 *	  Makes GpuBitmapJoin known to the planner.
 */
#ifndef GBM_JOIN_HOOK_H
#define GBM_JOIN_HOOK_H

/* Registers the node, its setting and its planner hook.  For _PG_init(). */
extern void gbm_join_init(void);

#endif
