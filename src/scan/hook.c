/*
 * hook.c
 *	  The planner hook that offers scans, and the setting that switches it off.
 */
#include "postgres.h"

#include "optimizer/paths.h"
#include "utils/guc.h"

#include "scan/hook.h"
#include "scan/index_only_path.h"
#include "scan/node.h"
#include "scan/order_node.h"
#include "scan/order_path.h"
#include "scan/path.h"
#include "scan/replaced.h"

static bool enable_scan = true;
static set_rel_pathlist_hook_type next_rel_hook;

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

static bool
has_our_index(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, rel->indexlist)
	{
		if (gbm_index_is_ours(lfirst(cell)))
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
	if (enable_scan && gbm_rel_is_scannable(rel, rte) && has_our_index(rel) &&
	    !is_current_of(rel) && !gbm_paths_are_replaced(root, rel))
	{
		gbm_add_scan_paths(root, rel);
		gbm_add_order_paths(root, rel);
	}
}

bool
gbm_scans_are_enabled(void)
{
	return enable_scan;
}

void
gbm_scan_init(void)
{
	DefineCustomBoolVariable("gpubitmap.enable_scan",
	                         "Enables the planner's use of GpuBitmapScan plans.", NULL,
	                         &enable_scan, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	gbm_index_only_init();
	gbm_order_path_init();

	RegisterCustomScanMethods(&gbm_scan_methods);
	RegisterCustomScanMethods(&gbm_order_methods);
	next_rel_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_rel_paths;
}
