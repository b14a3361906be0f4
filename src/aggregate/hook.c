/*
 * hook.c
 *	  The planner hook that offers aggregates, and the setting that switches it off.
 */
#include "postgres.h"

#include "optimizer/planner.h"
#include "utils/guc.h"

#include "aggregate/facet.h"
#include "aggregate/hook.h"
#include "aggregate/node.h"
#include "aggregate/path.h"
#include "scan/partitions.h"
#include "scan/replaced.h"

static bool enable_aggregate = true;
static create_upper_paths_hook_type next_upper_hook;

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
                RelOptInfo *output_rel, void *extra)
{
	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input_rel, output_rel, extra);
	if (!enable_aggregate || (stage != UPPERREL_GROUP_AGG && stage != UPPERREL_DISTINCT) ||
	    IS_DUMMY_REL(input_rel))
		return;
	input_rel = gbm_rel_without_unnest(root, input_rel);
	if (input_rel->reloptkind != RELOPT_JOINREL &&
	    (input_rel->reloptkind != RELOPT_BASEREL || !gbm_table_has_our_index(root, input_rel) ||
	     gbm_paths_are_replaced(root, input_rel)))
		return;

	const GbmStar *star = gbm_star_of(root, input_rel);
	RelOptInfo *table = star != NULL ? star->fact : input_rel;

	if (IS_JOIN_REL(table))
		return;

	const GbmMatchedAggregation *matched =
		stage == UPPERREL_DISTINCT
			? gbm_match_distinct(root, table, root->upper_targets[UPPERREL_DISTINCT])
			: gbm_match_grouping(root, table, output_rel->reltarget,
	                             (List *) ((GroupPathExtraData *) extra)->havingQual);

	if (matched != NULL)
		gbm_add_aggregate_paths(root, table, star, output_rel, matched);
}

void
gbm_aggregate_init(void)
{
	DefineCustomBoolVariable("gpubitmap.enable_aggregate",
	                         "Enables the planner's use of GpuBitmapAggregate plans.", NULL,
	                         &enable_aggregate, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);

	RegisterCustomScanMethods(&gbm_aggregate_methods);
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = add_upper_paths;
}
