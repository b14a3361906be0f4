/*
 * planned_index.c
 *	  Finds a table's gpubitmap indexes, and remembers them from one planner hook to the next.
 */
#include "postgres.h"

#include "access/genam.h"
#include "utils/memutils.h"

#include "planner/planned_index.h"
#include "planner/planner.h"

/* Each entry removes itself when the planner's memory goes. */
static dlist_head known_indexes = DLIST_STATIC_INIT(known_indexes);

static void
forget_index(void *argument)
{
	dlist_delete(&((GbmPlannedIndex *) argument)->link);
}

GbmPlannedIndex *
gbm_planned_index_open(IndexOptInfo *info)
{
	/* The planner has locked it. */
	Relation relation = index_open(info->indexoid, NoLock);
	dlist_iter iterator;

	dlist_foreach (iterator, &known_indexes)
	{
		GbmPlannedIndex *known = dlist_container(GbmPlannedIndex, link, iterator.cur);

		if (known->info == info)
		{
			known->index->relation = relation;
			return known;
		}
	}

	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(info));
	GbmPlannedIndex *index = palloc0(sizeof(GbmPlannedIndex));

	index->info = info;
	index->index = gbm_index_describe(relation, (int) info->rel->relid);
	index->on_reset = (MemoryContextCallback){.func = forget_index, .arg = index};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &index->on_reset);
	dlist_push_head(&known_indexes, &index->link);
	MemoryContextSwitchTo(caller);
	return index;
}

const GbmView *
gbm_planned_index_view(GbmPlannedIndex *index)
{
	if (index->view == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(index));

		index->view = gbm_view_fix(index->index->relation, false);
		MemoryContextSwitchTo(caller);
	}
	return index->view;
}

bool
gbm_index_is_ours(const IndexOptInfo *info)
{
	return (void (*)(void)) info->amcostestimate == (void (*)(void)) gbm_cost_estimate &&
	       !info->hypothetical;
}

List *
gbm_planned_indexes_open(RelOptInfo *rel)
{
	List *indexes = NIL;
	ListCell *cell;

	foreach (cell, rel->indexlist)
	{
		IndexOptInfo *info = lfirst(cell);

		if (gbm_index_is_ours(info) && (info->indpred == NIL || info->predOK))
			indexes = lappend(indexes, gbm_planned_index_open(info));
	}
	return indexes;
}

void
gbm_planned_indexes_close(List *indexes)
{
	ListCell *cell;

	foreach (cell, indexes)
	{
		GbmPlannedIndex *index = lfirst(cell);

		index_close(index->index->relation, NoLock);
		index->index->relation = NULL;
	}
}
