/*
 * supply.h
 *	  Gets absent blobs from the backend onto a card.
 */
#ifndef GBM_SUPPLY_H
#define GBM_SUPPLY_H

#include "service/daemon/card.h"

/* Readies *pins, whose arrays serve until the peer's next use of this.  False if out of memory. */
extern bool gbm_pins_init(GbmPins *pins, GbmPeer *peer, GbmCard *card, const GbmBlobInfo *blobs,
                          uint32_t nblobs);

/*
 * Pins the blobs and makes them resident.  origins[i] is the backend's index for pins->blobs[i].
 * The caller unpins, whatever the outcome.
 */
extern GbmOutcome gbm_supply(GbmPeer *peer, GbmCard *card, GbmPins *pins, const uint32_t *origins);

#endif
