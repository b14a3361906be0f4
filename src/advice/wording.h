/*
 * wording.h
 *	  A finding as a sentence, with a way round where one is known.
 */
#ifndef GBM_WORDING_H
#define GBM_WORDING_H

#include "advice/findings.h"

/* It begins in lower case, and has no full stop. */
extern char *gbm_word_finding(const GbmFinding *finding);

#endif
