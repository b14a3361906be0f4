/*
 * partitions.c
 *	  Walks the tree of a table's partitions, and makes the Append over their scans.
 */
#include "postgres.h"

#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "scan/partitions.h"
#include "scan/planned_index.h"

bool
gbm_each_partition(PlannerInfo *root, RelOptInfo *table, Node *exprs, GbmPartitionVisitor visit,
                   void *argument)
{
	ListCell *cell;

	if (!planner_rt_fetch(table->relid, root)->inh)
		return visit(table, exprs, argument);
	foreach (cell, root->append_rel_list)
	{
		AppendRelInfo *link = lfirst(cell);
		RelOptInfo *child =
			link->parent_relid == table->relid ? root->simple_rel_array[link->child_relid] : NULL;

		if (child != NULL && !IS_DUMMY_REL(child) &&
		    !gbm_each_partition(root, child, adjust_appendrel_attrs(root, exprs, 1, &link), visit,
		                        argument))
			return false;
	}
	return true;
}

static bool
look_at_first(RelOptInfo *partition, Node *unused, void *found)
{
	ListCell *cell;

	foreach (cell, partition->indexlist)
		*(bool *) found = *(bool *) found || gbm_index_is_ours(lfirst(cell));
	return false;
}

bool
gbm_table_has_our_index(PlannerInfo *root, RelOptInfo *table)
{
	bool found = false;

	if (table->rtekind == RTE_RELATION && bms_is_empty(table->lateral_relids))
		gbm_each_partition(root, table, NULL, look_at_first, &found);
	return found;
}

void
gbm_partition_scans_add(GbmPartitionScans *scans, Path *serial, Path *parallel)
{
	scans->serial = lappend(scans->serial, serial);
	if (parallel == NULL)
		scans->not_parallel = lappend(scans->not_parallel, serial);
	else
	{
		scans->parallel = lappend(scans->parallel, parallel);
		scans->nworkers = Max(scans->nworkers, parallel->parallel_workers);
	}
}

bool
gbm_partition_scans_may_be_parallel(const GbmPartitionScans *scans)
{
	return scans->parallel != NIL && (scans->not_parallel == NIL || enable_parallel_append);
}

Path *
gbm_partition_scans_append(PlannerInfo *root, RelOptInfo *table, const GbmPartitionScans *scans,
                           List *exprs, bool parallel)
{
	List *whole = parallel ? scans->not_parallel : scans->serial;
	List *partial = parallel ? scans->parallel : NIL;

	if (!planner_rt_fetch(table->relid, root)->inh)
		return parallel ? linitial(partial) : linitial(whole);

	AppendPath *append =
		create_append_path(root, table, list_copy(whole), list_copy(partial), NIL, NULL,
	                       parallel ? scans->nworkers : 0, parallel && enable_parallel_append, -1);

	append->path.pathtarget = create_empty_pathtarget();
	append->path.pathtarget->exprs = exprs;
	set_pathtarget_cost_width(root, append->path.pathtarget);
	return &append->path;
}
