/*
 * reason_log.c
 *	  Words a statement's reasons when its planning ends.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "nodes/value.h"
#include "optimizer/planner.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "query/match/reasons.h"
#include "scan/reason_log.h"

static create_upper_paths_hook_type next_upper_hook;

/* Does the expression refer to anything that only a finished plan could name? */
static bool
needs_plan(Node *node, void *varno)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varno != *(int *) varno;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN;
	return IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) || IsA(node, PlaceHolderVar) ||
	       expression_tree_walker(node, needs_plan, varno);
}

static char *
describe(GbmReason *reason)
{
	const char *table = get_rel_name(reason->table);
	StringInfo text = makeStringInfo();

	if (reason->subject != NULL && needs_plan(reason->subject, &reason->varno))
		appendStringInfoString(text, "an expression in ");
	else if (reason->subject != NULL)
	{
		Node *subject = copyObjectImpl(reason->subject);

		ChangeVarNodes(subject, reason->varno, 1, 0);
		appendStringInfo(
			text, "%s in ",
			deparse_expression(subject, deparse_context_for(table, reason->table), false, false));
	}
	appendStringInfo(text, "table \"%s\"", table);
	if (OidIsValid(reason->index))
		appendStringInfo(text, " from index \"%s\"", get_rel_name(reason->index));
	appendStringInfo(text, ": %s", gbm_reason_phrase(reason->code));
	return text->data;
}

static void
log_reasons(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
            RelOptInfo *output_rel, void *extra)
{
	List *logged = NIL;
	ListCell *cell;

	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input_rel, output_rel, extra);
	if (stage != UPPERREL_FINAL || root->parent_root != NULL ||
	    !message_level_is_interesting(DEBUG1))
		return;
	foreach (cell, gbm_reasons_of(root))
	{
		CHECK_FOR_INTERRUPTS();
		if (((GbmReason *) lfirst(cell))->is_open)
			continue;

		String *line = makeString(describe(lfirst(cell)));

		if (list_member(logged, line))
			continue;
		logged = lappend(logged, line);
		ereport(DEBUG1, errmsg("gpubitmap does not serve %s", strVal(line)));
	}
}

void
gbm_reason_log_init(void)
{
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = log_reasons;
}
