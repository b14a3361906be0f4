/*
 * changed_pages.h
 *	  Finds the heap pages that are neither all-visible nor settled, at the speed of memory.
 */
#ifndef GBM_CHANGED_PAGES_H
#define GBM_CHANGED_PAGES_H

#include "verdicts/verdict.h"

typedef struct GbmPageWalk GbmPageWalk;
struct GbmPageWalk
{
	Relation heap;
	GbmWindow range;

	/* Unless NULL, pages are passed over if a round that its snapshot covers has settled them. */
	const GbmVerdicts *verdicts;
	uint64 *nsettled; /* unless NULL, those that are not all-visible are counted here */

	/* Takes page first + i for each bit i, of which some are set.  False ends the walk. */
	bool (*visit)(GbmPageWalk *walk, BlockNumber first, uint32 bits);
};

/* Visits the range's pages in ascending order.  False if a visit has ended it. */
extern bool gbm_walk_changed_pages(GbmPageWalk *walk);

#endif
