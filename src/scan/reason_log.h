/*
 * reason_log.h
 *	  Tells at level DEBUG1 what the planner declined to answer from the bitmaps, and why.
 */
#ifndef GBM_REASON_LOG_H
#define GBM_REASON_LOG_H

/* Installs a planner hook.  For _PG_init(). */
extern void gbm_reason_log_init(void);

#endif
