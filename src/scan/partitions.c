/*
 * partitions.c
 *	  Walks the tree of a table's partitions, and makes the Append over their scans.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "query/match/reasons.h"
#include "scan/node.h"
#include "scan/partitions.h"
#include "scan/path.h"
#include "scan/planned_index.h"
#include "scan/replaced.h"

/* Among a path's flags, which its plan inherits, and far from those that PostgreSQL defines. */
#define SERVED_FLAG 0x40000000

typedef struct Planning
{
	PlannerInfo *root;
	RelOptInfo *table;
	GbmPartitionVisitor serve;
	void *argument;
	GbmPartitionScans *scans;
	bool excludes_late;
	RelOptInfo *declined; /* the latest partition that the visitor could not serve */
} Planning;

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
lacks_our_index(RelOptInfo *partition, Node *unused, void *also_unused)
{
	ListCell *cell;

	foreach (cell, partition->indexlist)
	{
		if (gbm_index_is_ours(lfirst(cell)))
			return false;
	}
	return true;
}

bool
gbm_table_has_our_index(PlannerInfo *root, RelOptInfo *table)
{
	return table->rtekind == RTE_RELATION && bms_is_empty(table->lateral_relids) &&
	       !gbm_each_partition(root, table, NULL, lacks_our_index, NULL);
}

static void
add_paths(GbmPartitionScans *scans, Path *serial, Path *parallel)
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

void
gbm_partition_scans_add(GbmPartitionScans *scans, Path *serial, Path *parallel)
{
	castNode(CustomPath, serial)->flags |= SERVED_FLAG;
	if (parallel != NULL)
		castNode(CustomPath, parallel)->flags |= SERVED_FLAG;
	add_paths(scans, serial, parallel);
	scans->nserved++;
}

bool
gbm_is_served_scan(const Plan *plan)
{
	return IsA(plan, CustomScan) && ((const CustomScan *) plan)->methods == &gbm_scan_methods &&
	       (((const CustomScan *) plan)->flags & SERVED_FLAG) != 0;
}

/*
 * The planner has put the query's own expressions over a partition's paths.  One that returns a set
 * would repeat the rows.
 */
static Path *
without_projections(Path *path)
{
	if (IsA(path, ProjectionPath))
		return without_projections(((ProjectionPath *) path)->subpath);
	if (IsA(path, ProjectSetPath))
		return without_projections(((ProjectSetPath *) path)->subpath);
	return path;
}

/*
 * Has one of a partition's own paths return the expressions.  NULL if it lacks a column of theirs,
 * as it does where it returns only a placeholder over that column.
 *
 * An extension that has replaced the paths may aggregate its rows in bulk.  That spares its plan
 * the work for each row that it is charged for, so a plan that takes them singly is charged twice.
 */
static Path *
project(const Planning *planning, Path *path, List *exprs, bool is_replaced)
{
	PathTarget *target = create_empty_pathtarget();

	path = without_projections(path);
	if (path->param_info != NULL ||
	    list_difference(pull_var_clause((Node *) exprs, PVC_INCLUDE_PLACEHOLDERS),
	                    path->pathtarget->exprs) != NIL)
		return NULL;
	target->exprs = exprs;
	path = (Path *) create_projection_path(planning->root, path->parent, path,
	                                       set_pathtarget_cost_width(planning->root, target));
	path->total_cost += path->rows * planning->scans->ordinary_row_cost;
	if (is_replaced && planning->scans->ordinary_row_cost > 0)
		path->total_cost += path->rows * cpu_tuple_cost;
	return path;
}

/*
 * Our Append would read a chunk that TimescaleDB's passes over.  For a compressed one that costs
 * little, since its batches are ruled out by their bounds.
 */
static bool
add_ordinary_plan(const Planning *planning, RelOptInfo *partition, List *exprs, bool is_replaced)
{
	if (partition == planning->table || planning->scans->must_serve_all ||
	    (planning->excludes_late && !is_replaced))
		return false;

	Path *serial = project(planning, partition->cheapest_total_path, exprs, is_replaced);
	Path *parallel =
		partition->partial_pathlist != NIL
			? project(planning, linitial(partition->partial_pathlist), exprs, is_replaced)
			: NULL;

	if (serial != NULL)
		add_paths(planning->scans, serial, parallel);
	return serial != NULL;
}

/*
 * A query that one partition's indexes cannot serve is not tried again on each that has the same.
 * But TimescaleDB spares a chunk the clauses that hold for all of it.
 */
static bool
is_like_declined(const Planning *planning, const RelOptInfo *partition)
{
	const RelOptInfo *declined = planning->declined;

	return declined != NULL &&
	       list_length(declined->baserestrictinfo) <= list_length(partition->baserestrictinfo) &&
	       gbm_same_indexes(declined, partition);
}

static bool
plan_partition(RelOptInfo *partition, Node *lists, void *argument)
{
	Planning *planning = argument;
	PlannerInfo *root = planning->root;
	const RangeTblEntry *rte = planner_rt_fetch(partition->relid, root);
	bool is_replaced = rte->relkind != RELKIND_FOREIGN_TABLE && rte->tablesample == NULL &&
	                   gbm_paths_are_replaced(root, partition);

	if (!gbm_rel_is_scannable(partition, rte) && !is_replaced)
		gbm_decline(root, partition, NULL, GBM_REASON_NO_INDEX, NULL);
	else if (!is_replaced && !is_like_declined(planning, partition))
	{
		if (planning->serve(partition, lists, planning->argument))
			return true;
		planning->declined = partition;
	}
	return add_ordinary_plan(planning, partition, linitial((List *) lists), is_replaced);
}

bool
gbm_plan_partitions(PlannerInfo *root, RelOptInfo *table, List *lists, GbmPartitionVisitor serve,
                    void *argument, GbmPartitionScans *scans)
{
	Planning planning = {root, table, serve, argument, scans, gbm_chunks_are_excluded_late(table)};

	return gbm_each_partition(root, table, (Node *) lists, plan_partition, &planning) &&
	       scans->nserved > 0;
}

bool
gbm_partition_scans_may_be_parallel(const GbmPartitionScans *scans)
{
	ListCell *cell;

	foreach (cell, scans->not_parallel)
	{
		if (!enable_parallel_append || !((Path *) lfirst(cell))->parallel_safe)
			return false;
	}
	return scans->parallel != NIL;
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
