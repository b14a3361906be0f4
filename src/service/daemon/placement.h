/*
 * placement.h
 *	  Chooses the card for each task of a request's result.
 *
 * A task belongs on the card that its segment's random id picks.  A card that cannot hold all that
 * is in use keeps the blobs of the lowest tiers, and tasks that need others spill to the host.  A
 * task's tier never changes, so queries do not go on displacing what others need.
 */
#ifndef GBM_PLACEMENT_H
#define GBM_PLACEMENT_H

#include "service/daemon/card.h"

typedef struct GbmPlacement
{
	uint32_t *cards; /* [ntasks]: a number for gbm_card(), or GBM_NONE if not of the result */

	/* NULL unless it may spill.  [cards][nblobs]: the lowest tier that reads each blob there. */
	GbmTier *tiers;
} GbmPlacement;

/* False if out of memory.  Either way it must be freed. */
extern bool gbm_placement_choose(GbmPlacement *placement, const GbmRequest *request,
                                 bool may_spill);
extern void gbm_placement_free(GbmPlacement *placement);

#endif
