/*
 * hook.c
 *	  Keeps the planner's state for whoever is going to ask why a plan is as it is.
 */
#include "postgres.h"

#include "optimizer/planner.h"

#include "advice/explain.h"
#include "advice/hook.h"
#include "advice/tables.h"
#include "advice/trial.h"

static create_upper_paths_hook_type next_upper_hook;

static void
keep_root(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel, RelOptInfo *output_rel,
          void *extra)
{
	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input_rel, output_rel, extra);
	if (stage == UPPERREL_FINAL && root->parent_root == NULL &&
	    (gbm_is_trial(root) || gbm_is_explaining()))
		gbm_keep_planning(root);
}

void
gbm_advice_init(void)
{
	gbm_trial_init();
	gbm_explain_init();
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = keep_root;
}
