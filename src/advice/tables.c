/*
 * tables.c
 *	  Walks the planner's levels and tables, and from a partition to its parent and back.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "optimizer/appendinfo.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "advice/tables.h"
#include "query/match/reasons.h"
#include "scan/partitions.h"

static List *
add_levels(List *levels, PlannerInfo *root)
{
	check_stack_depth();
	if (root == NULL)
		return levels;
	levels = lappend(levels, root);
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		if (root->simple_rel_array[relid] != NULL)
			levels = add_levels(levels, root->simple_rel_array[relid]->subroot);
	}
	return levels;
}

List *
gbm_query_levels(PlannerInfo *top)
{
	List *levels = add_levels(NIL, top);
	ListCell *cell;

	foreach (cell, top->glob->subroots)
		levels = add_levels(levels, lfirst(cell));
	return levels;
}

/* Making the plan renumbers the links from parents to partitions, and strips them, in place. */
static void
copy_links(PlannerInfo *root)
{
	for (int relid = 1; root->append_rel_array && relid < root->simple_rel_array_size; relid++)
		root->append_rel_array[relid] = copyObjectImpl(root->append_rel_array[relid]);
}

static void
restore_links(PlannerInfo *root)
{
	root->append_rel_list = NIL;
	for (int relid = 1; root->append_rel_array && relid < root->simple_rel_array_size; relid++)
	{
		if (root->append_rel_array[relid] != NULL)
			root->append_rel_list = lappend(root->append_rel_list, root->append_rel_array[relid]);
	}
}

void
gbm_keep_planning(PlannerInfo *top)
{
	List *levels = gbm_query_levels(top);
	ListCell *cell;
	ListCell *each;

	gbm_keep_root(top);
	foreach (cell, levels)
	{
		copy_links(lfirst(cell));

		/* These become levels if the plan takes min or max from the end of an index. */
		foreach (each, lfirst_node(PlannerInfo, cell)->minmax_aggs)
			copy_links(lfirst_node(MinMaxAggInfo, each)->subroot);
	}
}

PlannerInfo *
gbm_kept_planning(const PlannedStmt *plan)
{
	PlannerInfo *top = gbm_root_of_plan(plan);
	List *levels = top != NULL ? gbm_query_levels(top) : NIL;
	ListCell *cell;

	foreach (cell, levels)
		restore_links(lfirst(cell));
	return top;
}

List *
gbm_level_tables(PlannerInfo *root)
{
	List *tables = NIL;

	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel != NULL && rel->reloptkind == RELOPT_BASEREL && !IS_DUMMY_REL(rel) &&
		    (rel->rtekind == RTE_RELATION || planner_rt_fetch(relid, root)->inh))
			tables = lappend(tables, rel);
	}
	return tables;
}

static bool
add_leaf(RelOptInfo *leaf, Node *unused, void *leaves)
{
	if (leaf->rtekind == RTE_RELATION)
		*(List **) leaves = lappend(*(List **) leaves, leaf);
	return true;
}

List *
gbm_leaves(PlannerInfo *root, RelOptInfo *table)
{
	List *leaves = NIL;

	gbm_each_partition(root, table, NULL, add_leaf, &leaves);
	return leaves;
}

/* A child by plain inheritance does not get its parent's indexes, but TimescaleDB's chunks do. */
static bool
inherits_indexes(Oid child)
{
	return get_rel_relispartition(child) ||
	       strcmp(get_namespace_name(get_rel_namespace(child)), "_timescaledb_internal") == 0;
}

Oid
gbm_target_of(PlannerInfo *root, const RelOptInfo *rel)
{
	Index relid = rel->relid;

	while (root->append_rel_array != NULL && root->append_rel_array[relid] != NULL &&
	       OidIsValid(root->append_rel_array[relid]->parent_reloid) &&
	       inherits_indexes(planner_rt_fetch(relid, root)->relid))
		relid = root->append_rel_array[relid]->parent_relid;
	return planner_rt_fetch(relid, root)->relid;
}

Node *
gbm_for_partition(PlannerInfo *root, Node *expr, const RelOptInfo *leaf)
{
	AppendRelInfo *link = IS_OTHER_REL(leaf) ? root->append_rel_array[leaf->relid] : NULL;

	if (link == NULL)
		return expr;
	expr = gbm_for_partition(root, expr, root->simple_rel_array[link->parent_relid]);
	return adjust_appendrel_attrs(root, expr, 1, &link);
}

List *
gbm_heaps_of_target(Oid target)
{
	List *family = find_all_inheritors(target, AccessShareLock, NULL);
	List *heaps = NIL;
	ListCell *cell;

	foreach (cell, family)
	{
		char kind = get_rel_relkind(lfirst_oid(cell));

		if ((kind == RELKIND_RELATION || kind == RELKIND_MATVIEW) &&
		    (lfirst_oid(cell) == target || inherits_indexes(lfirst_oid(cell))))
			heaps = lappend_oid(heaps, lfirst_oid(cell));
	}
	return heaps;
}

char *
gbm_name_to_read(Oid relation)
{
	return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relation)));
}

char *
gbm_name_to_run(Oid relation)
{
	return quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(relation)),
	                                  get_rel_name(relation));
}
