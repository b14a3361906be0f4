/*
 * placement.h
 *	  Chooses the card for each task of a request's result.
 *
 * A task belongs on the card that its segment's random id picks.  It spills to the host if the card
 * lacks some of its blobs, and could make room for them only by evicting others as hot.
 */
#ifndef GBM_PLACEMENT_H
#define GBM_PLACEMENT_H

#include "service/daemon/card.h"

typedef enum GbmSpilling
{
	GBM_SPILL_NOTHING,
	GBM_SPILL_OVERSIZE, /* what would not fit in an empty cache */
	GBM_SPILL_COLD
} GbmSpilling;

/*
 * Returns a number for gbm_card() for each task, or GBM_NONE if it is not of the result.  The array
 * is malloc'ed, or NULL if out of memory.
 */
extern uint32_t *gbm_place_tasks(const GbmRequest *request, GbmSpilling spilling);

#endif
