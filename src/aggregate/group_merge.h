/*
 * group_merge.h
 *	  Reads the groups once all has been added: finished, or as they go to a parallel plan's leader.
 */
#ifndef GBM_GROUP_MERGE_H
#define GBM_GROUP_MERGE_H

#include "aggregate/groups.h"

typedef struct GbmFinishedGroup
{
	uint32 set; /* a bit for each key */
	const Datum *keys;
	const bool *key_isnull;
	GbmState *states;
} GbmFinishedGroup;

/*
 * Gives the next group, which lasts until the next call and for as long as
 * CurrentMemoryContext.  False at the end.  Nothing can be added after the first call.
 */
extern bool gbm_groups_next(GbmGroups *groups, GbmFinishedGroup *group);

/* Between the stages of a parallel plan.  The bytea is in CurrentMemoryContext; NULL at the end. */
extern bytea *gbm_groups_next_partial(GbmGroups *groups);

/* Goes back to the first group.  Only if there is a focus. */
extern void gbm_groups_rewind(GbmGroups *groups);

#endif
