/*
 * kept_groups.c
 *	  Computes the keys of each row that a join keeps.  Its other inputs are never evaluated.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "aggregate/kept_groups.h"
#include "join/node.h"

struct GbmKeptGroups
{
	GbmGroups *groups;
	PlanState *join;
	ExprState *keys[GBM_MAX_KEYS];
};

GbmKeptGroups *
gbm_kept_groups_create(GbmGroups *groups, PlanState *join)
{
	if (!gbm_join_keeps_rows(join))
		return NULL;

	GbmKeptGroups *kept = palloc(sizeof(GbmKeptGroups));

	*kept = (GbmKeptGroups){groups, join};
	for (int key = 0; key < groups->aggregation->nkeys; key++)
	{
		int input = groups->aggregation->keys[key].input;

		kept->keys[key] =
			ExecInitExpr(list_nth_node(TargetEntry, join->plan->targetlist, input)->expr, join);
	}
	return kept;
}

static void
add_group(GbmKeptGroups *kept, const GbmGrouping *grouping, ExprContext *econtext)
{
	NullableDatum values[GBM_MAX_PARTS];

	for (int i = 0; i < grouping->naxes; i++)
		values[i].value =
			ExecEvalExpr(kept->keys[grouping->columns[i]], econtext, &values[i].isnull);
	gbm_groups_find(kept->groups, &(GbmGroupKey){grouping, values});
}

void
gbm_kept_groups_add(GbmKeptGroups *kept)
{
	ExprContext *econtext = kept->join->ps_ExprContext;

	while ((econtext->ecxt_scantuple = gbm_join_next_kept_row(kept->join)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < kept->groups->ngroupings; i++)
		{
			if (kept->groups->groupings[i].distinct < 0)
				add_group(kept, &kept->groups->groupings[i], econtext);
		}
		MemoryContextSwitchTo(caller);
		ResetExprContext(econtext);
	}
}
