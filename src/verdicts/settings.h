/*
 * settings.h
 *	  The settings of verdicts.
 */
#ifndef GBM_VERDICTS_SETTINGS_H
#define GBM_VERDICTS_SETTINGS_H

extern bool gbm_enable_verdicts;
extern int gbm_verdict_memory_kb;
extern int gbm_verdict_worker_threshold_pages;
extern int gbm_verdict_worker_timeout_ms;

/* Defines them.  For _PG_init(). */
extern void gbm_verdicts_init(void);

#endif
