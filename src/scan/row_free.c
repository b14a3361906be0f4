/*
 * row_free.c
 *	  Puts the expressions of a node's columns back in place of references to them.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "scan/row_free.h"

static Node *
restore(Node *node, void *columns)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, restore, columns);

	Assert(((Var *) node)->varno == INDEX_VAR);
	return copyObjectImpl(list_nth_node(TargetEntry, columns, ((Var *) node)->varattno - 1)->expr);
}

Node *
gbm_row_free_expr(const CustomScan *scan, Node *expr)
{
	return restore(expr, scan->custom_scan_tlist);
}
