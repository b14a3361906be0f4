/*
 * explain.h
 *	  Has EXPLAIN VERBOSE list what the bitmaps did not serve.
 */
#ifndef GBM_ADVICE_EXPLAIN_H
#define GBM_ADVICE_EXPLAIN_H

extern void gbm_explain_init(void);

/* Is an EXPLAIN VERBOSE running? */
extern bool gbm_is_explaining(void);

#endif
