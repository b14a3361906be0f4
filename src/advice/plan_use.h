/*
 * plan_use.h
 *	  What a finished plan does with each of its tables, and how much of that the bitmaps do.
 */
#ifndef GBM_PLAN_USE_H
#define GBM_PLAN_USE_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
#include "utils/hsearch.h"

/* "Otherwise" is by a node of PostgreSQL's or of another extension's. */
typedef enum GbmUse
{
	GBM_USE_READ = 1 << 0,
	GBM_USE_READ_OTHERWISE = 1 << 1,
	GBM_USE_FILTERED = 1 << 2, /* it is read by the bitmaps, but they leave a condition over */
	GBM_USE_JOINED = 1 << 3,
	GBM_USE_JOINED_OTHERWISE = 1 << 4,
	GBM_USE_AGGREGATED = 1 << 5,
	GBM_USE_AGGREGATED_OTHERWISE = 1 << 6,
	GBM_USE_SORTED = 1 << 7,
	GBM_USE_SORTED_OTHERWISE = 1 << 8 /* its rows, and not the groups of an aggregate */
} GbmUse;

/* The plan must be the planner's own, and not a copy. */
extern HTAB *gbm_plan_uses(const PlannedStmt *plan);

/* The GbmUses of all these RelOptInfos together.  0 if the plan reads none of them. */
extern int gbm_use_of(HTAB *uses, PlannerInfo *root, List *leaves);

#endif
