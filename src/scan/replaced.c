/*
 * replaced.c
 *	  Looks through a table's paths for one that neither PostgreSQL nor gpubitmap has made.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/parsetree.h"

#include "query/match/reasons.h"
#include "scan/node.h"
#include "scan/replaced.h"

static bool is_plain(PlannerInfo *root, const RelOptInfo *table, const Path *path);

static bool
are_plain(PlannerInfo *root, const RelOptInfo *table, const List *paths)
{
	const ListCell *cell;

	foreach (cell, paths)
	{
		if (!is_plain(root, table, lfirst(cell)))
			return false;
	}
	return true;
}

/* Does the path belong to the table, or to one of its descendants? */
static bool
is_of_family(const RelOptInfo *table, const Path *path)
{
	return path->parent == table || bms_equal(path->parent->top_parent_relids, table->relids);
}

static bool
has_children(PlannerInfo *root, const Path *path)
{
	return planner_rt_fetch(path->parent->relid, root)->inh;
}

/* TimescaleDB's two Appends differ from PostgreSQL's only in how they pass over chunks. */
static bool
is_chunk_append(const Path *path)
{
	const char *name =
		IsA(path, CustomPath) ? ((const CustomPath *) path)->methods->CustomName : "";

	return strcmp(name, "ChunkAppend") == 0 || strcmp(name, "ConstraintAwareAppend") == 0;
}

static bool
is_plain_custom(PlannerInfo *root, const RelOptInfo *table, const CustomPath *path)
{
	const char *name = path->methods->CustomName;

	if (is_chunk_append(&path->path))
		return has_children(root, &path->path) && are_plain(root, table, path->custom_paths);
	return strcmp(name, GBM_SCAN_NAME) == 0;
}

/* By the time of aggregation, the planner has put projections and Gathers over the scans. */
static bool
is_plain(PlannerInfo *root, const RelOptInfo *table, const Path *path)
{
	check_stack_depth();
	if (!is_of_family(table, path))
		return false;
	if (path->parent != table && !has_children(root, path))
		return true;

	switch (nodeTag(path))
	{
		case T_Path:
			return path->pathtype == T_SeqScan;
		case T_IndexPath:
		case T_BitmapHeapPath:
		case T_TidPath:
		case T_TidRangePath:
			return true;
		case T_CustomPath:
			return is_plain_custom(root, table, (const CustomPath *) path);
		case T_AppendPath:
			return has_children(root, path) &&
			       are_plain(root, table, ((const AppendPath *) path)->subpaths);
		case T_MergeAppendPath:
			return has_children(root, path) &&
			       are_plain(root, table, ((const MergeAppendPath *) path)->subpaths);
		case T_ProjectionPath:
			return is_plain(root, table, ((const ProjectionPath *) path)->subpath);
		case T_ProjectSetPath:
			return is_plain(root, table, ((const ProjectSetPath *) path)->subpath);
		case T_GatherPath:
			return is_plain(root, table, ((const GatherPath *) path)->subpath);
		case T_GatherMergePath:
			return is_plain(root, table, ((const GatherMergePath *) path)->subpath);
		case T_SortPath:
		case T_IncrementalSortPath:
			return is_plain(root, table, ((const SortPath *) path)->subpath);
		default:
			return false;
	}
}

static bool
is_replaced(PlannerInfo *root, const RelOptInfo *table)
{
	/*
	 * To change such a table, an extension leaves the paths alone and first moves the rows into the
	 * heap.  It finds them from the scans in the plan, of which it knows only PostgreSQL's own. All
	 * that shows of this is the state that it keeps where a foreign table would.
	 */
	if (root->parse->commandType != CMD_SELECT && table->fdw_private != NULL)
		return true;
	return !are_plain(root, table, table->pathlist) ||
	       !are_plain(root, table, table->partial_pathlist);
}

bool
gbm_paths_are_replaced(PlannerInfo *root, const RelOptInfo *table)
{
	if (!is_replaced(root, table))
		return false;
	gbm_decline(root, table, NULL, GBM_REASON_OTHER_EXTENSION, NULL);
	return true;
}

/* One that keeps an order is there for that alone. */
bool
gbm_chunks_are_excluded_late(const RelOptInfo *table)
{
	const ListCell *cell;

	foreach (cell, list_concat_copy(table->pathlist, table->partial_pathlist))
	{
		const Path *path = lfirst(cell);

		if (IsA(path, ProjectionPath))
			path = ((const ProjectionPath *) path)->subpath;
		if (is_chunk_append(path) && path->pathkeys == NIL && path->param_info == NULL)
			return true;
	}
	return false;
}
