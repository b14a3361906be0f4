/*
 * hook.h
 *	  Puts advice into the planner and into EXPLAIN.
 */
#ifndef GBM_ADVICE_HOOK_H
#define GBM_ADVICE_HOOK_H

/* For _PG_init(), after the hooks that offer paths. */
extern void gbm_advice_init(void);

#endif
