/*
 * plan_use.c
 *	  Walks a plan, and notes for each scan what stands above it.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "parser/parsetree.h"

#include "advice/column.h"
#include "advice/plan_use.h"
#include "aggregate/node.h"
#include "join/node.h"
#include "scan/node.h"
#include "scan/order_node.h"

/* The plan numbers its tables anew, but its entry for each shares the planner's alias. */
typedef struct Entry
{
	const Alias *table; /* the key */
	int uses;
} Entry;

typedef struct Walk
{
	const PlannedStmt *statement;
	HTAB *uses;
	Bitmapset *aggregated_ctes;
} Walk;

static bool
is_named(const Plan *plan, const char *name)
{
	return IsA(plan, CustomScan) &&
	       strcmp(((const CustomScan *) plan)->methods->CustomName, name) == 0;
}

static List *
children_of(Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Append:
			return ((Append *) plan)->appendplans;
		case T_MergeAppend:
			return ((MergeAppend *) plan)->mergeplans;
		case T_BitmapAnd:
			return ((BitmapAnd *) plan)->bitmapplans;
		case T_BitmapOr:
			return ((BitmapOr *) plan)->bitmapplans;
		case T_CustomScan:
			return ((CustomScan *) plan)->custom_plans;
		case T_SubqueryScan:
			return list_make1(((SubqueryScan *) plan)->subplan);
		default:
			return list_make2(plan->lefttree, plan->righttree);
	}
}

static bool
has_our_bitmap(Plan *plan)
{
	List *children = plan != NULL ? children_of(plan) : NIL;
	ListCell *cell;

	foreach (cell, children)
	{
		if (has_our_bitmap(lfirst(cell)))
			return true;
	}
	return plan != NULL && IsA(plan, BitmapIndexScan) &&
	       gbm_is_our_index(((BitmapIndexScan *) plan)->indexid);
}

/* 0 unless the node reads a table. */
static int
way_of_reading(Plan *plan)
{
	if (is_named(plan, GBM_SCAN_NAME) || (IsA(plan, BitmapHeapScan) && has_our_bitmap(plan)))
		return GBM_USE_READ | (plan->qual != NIL ? GBM_USE_FILTERED : 0);

	switch (nodeTag(plan))
	{
		case T_SeqScan:
		case T_SampleScan:
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapHeapScan:
		case T_TidScan:
		case T_TidRangeScan:
		case T_ForeignScan:
		case T_CustomScan:
			return ((Scan *) plan)->scanrelid > 0 ? GBM_USE_READ_OTHERWISE : 0;
		default:
			return 0;
	}
}

static int
uses_below(const Plan *plan, int above)
{
	if (is_named(plan, GBM_AGGREGATE_NAME))
		return GBM_USE_AGGREGATED;
	if (is_named(plan, GBM_JOIN_NAME))
		return above | GBM_USE_JOINED;
	if (is_named(plan, GBM_ORDER_NAME))
		return (above & ~GBM_USE_SORTED_OTHERWISE) | GBM_USE_SORTED;

	switch (nodeTag(plan))
	{
		case T_Agg:
		case T_Group:
		case T_Unique:
			return GBM_USE_AGGREGATED_OTHERWISE;
		case T_NestLoop:
		case T_MergeJoin:
		case T_HashJoin:
			return above | GBM_USE_JOINED_OTHERWISE;
		case T_Sort:
		case T_IncrementalSort:
			return above | GBM_USE_SORTED_OTHERWISE;
		default:
			return above;
	}
}

static void
walk_plan(Walk *walk, Plan *plan, int above)
{
	check_stack_depth();
	if (plan == NULL)
		return;

	int way = way_of_reading(plan);
	List *children = children_of(plan);
	ListCell *cell;

	if (way != 0)
	{
		const Alias *table = rt_fetch(((Scan *) plan)->scanrelid, walk->statement->rtable)->eref;
		bool found;
		Entry *entry = hash_search(walk->uses, &table, HASH_ENTER, &found);

		entry->uses = (found ? entry->uses : 0) | way | above;
	}
	if (IsA(plan, CteScan) && (above & GBM_USE_AGGREGATED_OTHERWISE) &&
	    !bms_is_member(((CteScan *) plan)->ctePlanId, walk->aggregated_ctes))
	{
		walk->aggregated_ctes =
			bms_add_member(walk->aggregated_ctes, ((CteScan *) plan)->ctePlanId);
		children =
			list_make1(list_nth(walk->statement->subplans, ((CteScan *) plan)->ctePlanId - 1));
	}
	foreach (cell, children)
		walk_plan(walk, lfirst(cell), uses_below(plan, above));
}

HTAB *
gbm_plan_uses(const PlannedStmt *plan)
{
	HASHCTL control = {
		.keysize = sizeof(Alias *), .entrysize = sizeof(Entry), .hcxt = CurrentMemoryContext};
	Walk walk = {
		plan, hash_create("gpubitmap uses", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	ListCell *cell;

	walk_plan(&walk, plan->planTree, 0);
	foreach (cell, plan->subplans)
		walk_plan(&walk, lfirst(cell), 0);
	return walk.uses;
}

int
gbm_use_of(HTAB *uses, PlannerInfo *root, List *leaves)
{
	int all = 0;
	ListCell *cell;

	foreach (cell, leaves)
	{
		const Alias *table = planner_rt_fetch(((RelOptInfo *) lfirst(cell))->relid, root)->eref;
		const Entry *entry = hash_search(uses, &table, HASH_FIND, NULL);

		all |= entry != NULL ? entry->uses : 0;
	}
	return all;
}
