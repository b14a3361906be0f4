/*
 * search_share.h
 *	  How much of a dictionary's sweep is left if an engine searches it for a pattern.
 */
#ifndef GBM_SEARCH_SHARE_H
#define GBM_SEARCH_SHARE_H

#include "nodes/pathnodes.h"
#include "query/match/scope.h"

/* The work of the search and of the values that it doubts, as a share of trying all of them. */
extern double gbm_search_share(PlannerInfo *root, const GbmScope *scope, Node *condition);

#endif
