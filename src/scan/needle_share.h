/*
 * needle_share.h
 *	  How much of a dictionary's sweep is left after a search for a pattern's literal part.
 */
#ifndef GBM_NEEDLE_SHARE_H
#define GBM_NEEDLE_SHARE_H

#include "nodes/pathnodes.h"
#include "query/match/scope.h"

/* The work of the search and of the values that it keeps, as a share of trying all of them. */
extern double gbm_needle_share(PlannerInfo *root, const GbmScope *scope, Node *condition);

#endif
