/*
 * together.h
 *	  Has several cards, and the host, work on one request at the same time.
 */
#ifndef GBM_TOGETHER_H
#define GBM_TOGETHER_H

#include "service/daemon/card.h"

/*
 * Adds the cells of the peer's request to a result.  False, with the result untouched, unless more
 * than one card has tasks and each has all their blobs, which then gain the heat.  If it fails,
 * *card is the one that did.
 */
extern bool gbm_evaluate_together(GbmPeer *peer, const uint32_t *cards, float heat,
                                  GbmResult *result, GbmOutcome *outcome, GbmCard **card);

#endif
