/*
 * hook.c
 *	  The planner hook that offers star joins, and the setting that switches it off.
 */
#include "postgres.h"

#include "optimizer/paths.h"
#include "utils/guc.h"

#include "join/hook.h"
#include "join/node.h"
#include "join/path.h"
#include "scan/hook.h"

static set_join_pathlist_hook_type next_join_hook;

static void
add_join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
               JoinType type, JoinPathExtraData *extra)
{
	if (next_join_hook != NULL)
		next_join_hook(root, join, outer, inner, type, extra);

	const GbmStar *star = gbm_star_extend(root, join, outer, inner, type, extra);

	if (star != NULL && gbm_scans_are_enabled())
		gbm_add_join_paths(root, star);
}

void
gbm_join_init(void)
{
	DefineCustomBoolVariable("gpubitmap.enable_join",
	                         "Enables the planner's use of GpuBitmapJoin plans.", NULL,
	                         &gbm_enable_join, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);

	RegisterCustomScanMethods(&gbm_join_methods);
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = add_join_paths;
}
