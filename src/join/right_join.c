/*
 * right_join.c
 *	  Proves that a query's aggregates skip the rows that an outer join fills with NULLs.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "join/right_join.h"

/* Every aggregate that is served skips a row whose argument is NULL. */
static bool
skips_null_rows(const Aggref *aggregate, Relids nulled)
{
	NullTest *has_argument = makeNode(NullTest);

	if (bms_overlap(find_nonnullable_rels((Node *) aggregate->aggfilter), nulled))
		return true;
	if (aggregate->args == NIL)
		return false;
	has_argument->arg = linitial_node(TargetEntry, aggregate->args)->expr;
	has_argument->nulltesttype = IS_NOT_NULL;
	return bms_overlap(find_nonnullable_rels((Node *) has_argument), nulled);
}

/* The target list has every key of the groups, even one that the query does not return. */
bool
gbm_right_join_only_keeps_groups(PlannerInfo *root, const RelOptInfo *join,
                                 const RelOptInfo *dimension)
{
	ListCell *cell;

	if (!bms_is_subset(root->all_baserels, join->relids))
		return false;

	Relids nulled = bms_difference(join->relids, dimension->relids);
	List *uses = pull_var_clause(
		(Node *) list_make2(root->processed_tlist, root->parse->havingQual),
		PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS | PVC_INCLUDE_PLACEHOLDERS);

	foreach (cell, uses)
	{
		if (IsA(lfirst(cell), Aggref) ? !skips_null_rows(lfirst(cell), nulled)
		                              : bms_overlap(pull_varnos(root, lfirst(cell)), nulled))
			return false;
	}
	return true;
}
