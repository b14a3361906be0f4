/*
 * kept_groups.h
 *	  The groups that exist because an outer join keeps a dimension's rows (join/right_join.h).
 */
#ifndef GBM_KEPT_GROUPS_H
#define GBM_KEPT_GROUPS_H

#include "aggregate/groups.h"

typedef struct GbmKeptGroups GbmKeptGroups;

/* For a GpuBitmapJoin that returns the inputs.  NULL unless it keeps a dimension's rows. */
extern GbmKeptGroups *gbm_kept_groups_create(GbmGroups *groups, PlanState *join);

/* Once the join has run: adds each group, with no row, unless it is there. */
extern void gbm_kept_groups_add(GbmKeptGroups *kept);

#endif
