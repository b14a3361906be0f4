/*
 * unsettled.h
 *	  How much of the heap a node that answers from the bitmaps will still have to read.
 */
#ifndef GBM_UNSETTLED_H
#define GBM_UNSETTLED_H

#include "nodes/pathnodes.h"

/* A share of the table's pages.  Takes the same short time for a table of any size. */
extern double gbm_unsettled_share(PlannerInfo *root, const RelOptInfo *rel);

#endif
