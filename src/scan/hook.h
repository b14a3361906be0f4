/*
 * hook.h
 *	  Makes GpuBitmapScan known to the planner.
 */
#ifndef GBM_SCAN_HOOK_H
#define GBM_SCAN_HOOK_H

/* Registers the node, its setting and its planner hook.  For _PG_init(). */
extern void gbm_scan_init(void);

/* The setting.  A join that returns its rows needs it, too. */
extern bool gbm_scans_are_enabled(void);

#endif
