/*
 * input_shapes.c
 *	  Compares the plans of a table's partitions.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"

#include "aggregate/input_shapes.h"
#include "scan/node.h"
#include "scan/partitions.h"
#include "scan/planned_index.h"

/* A scan is compared with the latest few shapes, so planning stays linear where all differ. */
#define COMPARED_SHAPES 8

static IndexOptInfo *
index_of(PlannerInfo *root, const CustomScan *scan, Oid index)
{
	ListCell *cell;

	foreach (cell, find_base_rel(root, (int) scan->scan.scanrelid)->indexlist)
	{
		if (lfirst_node(IndexOptInfo, cell)->indexoid == index)
			return lfirst(cell);
	}
	elog(ERROR, "index %u is not among those of its table", index);
}

/* Partitions may order their columns differently, so a column's number does not tell its type. */
static bool
have_same_index(IndexOptInfo *a, IndexOptInfo *b)
{
	ListCell *of_a;
	ListCell *of_b;

	forboth (of_a, a->indextlist, of_b, b->indextlist)
	{
		if (exprType((Node *) lfirst_node(TargetEntry, of_a)->expr) !=
		    exprType((Node *) lfirst_node(TargetEntry, of_b)->expr))
			return false;
	}
	return gbm_same_definition(a, b);
}

static bool
have_same_shape(PlannerInfo *root, const CustomScan *a, const CustomScan *b)
{
	ListCell *of_a;
	ListCell *of_b;

	if (list_length(gbm_scan_index_oids(a)) != list_length(gbm_scan_index_oids(b)))
		return false;
	forboth (of_a, gbm_scan_index_oids(a), of_b, gbm_scan_index_oids(b))
	{
		if (!have_same_index(index_of(root, a, lfirst_oid(of_a)),
		                     index_of(root, b, lfirst_oid(of_b))))
			return false;
	}
	return gbm_same_expressions(
		(Node *) list_make2(a->custom_exprs, a->scan.plan.targetlist), a->scan.scanrelid,
		(Node *) list_make2(b->custom_exprs, b->scan.plan.targetlist), b->scan.scanrelid);
}

/* *firsts has the first scan of each shape so far. */
static int
shape_of(PlannerInfo *root, Plan *plan, List **firsts)
{
	int nshapes = list_length(*firsts);

	if (!gbm_is_served_scan(plan) || plan->qual != NIL)
		return GBM_NO_SHAPE;
	for (int shape = nshapes - 1; shape >= Max(0, nshapes - COMPARED_SHAPES); shape--)
	{
		if (have_same_shape(root, (CustomScan *) plan, list_nth(*firsts, shape)))
			return shape;
	}
	*firsts = lappend(*firsts, plan);
	return nshapes;
}

List *
gbm_list_shapes(PlannerInfo *root, const Plan *plan)
{
	const Append *append = (const Append *) plan;
	List *shapes = NIL;
	List *firsts = NIL;
	ListCell *cell;

	/* An Append of one child is yet to be replaced by that child. */
	if (!IsA(plan, Append) || append->nasyncplans > 0 || list_length(append->appendplans) < 2 ||
	    append->first_partial_plan < list_length(append->appendplans) || plan->parallel_aware)
		return NIL;
	foreach (cell, append->appendplans)
		shapes = lappend_int(shapes, shape_of(root, lfirst(cell), &firsts));
	return shapes;
}
