/*
 * hook.c
 *	  The planner's hooks, and the settings that switch them off.
 */
#include "postgres.h"

#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "utils/guc.h"

#include "aggregate/node.h"
#include "scan/node.h"
#include "aggregate/path.h"
#include "scan/hook.h"
#include "scan/path.h"

static bool enable_scan = true;
static bool enable_aggregate = true;

static set_rel_pathlist_hook_type next_rel_hook;
static create_upper_paths_hook_type next_upper_hook;

static bool
is_current_of(RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
	{
		if (IsA(lfirst_node(RestrictInfo, cell)->clause, CurrentOfExpr))
			return true;
	}
	return false;
}

static void
add_rel_paths(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	if (next_rel_hook != NULL)
		next_rel_hook(root, rel, relid, rte);

	/* Only a TID scan can execute WHERE CURRENT OF. */
	if (enable_scan && gbm_rel_is_scannable(rel, rte) && !is_current_of(rel))
		gbm_add_scan_paths(root, rel);
}

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
                RelOptInfo *output_rel, void *extra)
{
	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input_rel, output_rel, extra);
	if (!enable_aggregate || (stage != UPPERREL_GROUP_AGG && stage != UPPERREL_DISTINCT) ||
	    input_rel->reloptkind != RELOPT_BASEREL || IS_DUMMY_REL(input_rel) ||
	    !gbm_table_may_aggregate(root, input_rel))
		return;

	const GbmMatchedAggregation *matched =
		stage == UPPERREL_DISTINCT
			? gbm_match_distinct(root, input_rel, root->upper_targets[UPPERREL_DISTINCT])
			: gbm_match_grouping(root, input_rel, output_rel->reltarget,
	                             (List *) ((GroupPathExtraData *) extra)->havingQual);

	if (matched != NULL)
		gbm_add_aggregate_paths(root, input_rel, output_rel, matched);
}

void
gbm_planner_init(void)
{
	DefineCustomBoolVariable("gpubitmap.enable_scan",
	                         "Enables the planner's use of GpuBitmapScan plans.", NULL,
	                         &enable_scan, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable("gpubitmap.enable_aggregate",
	                         "Enables the planner's use of GpuBitmapAggregate plans.", NULL,
	                         &enable_aggregate, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);

	RegisterCustomScanMethods(&gbm_scan_methods);
	RegisterCustomScanMethods(&gbm_aggregate_methods);
	next_rel_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_rel_paths;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = add_upper_paths;
}
