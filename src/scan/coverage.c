/*
 * coverage.c
 *	  Finds the driver's columns in a scan's expressions.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "compat.h"
#include "scan/coverage.h"

typedef struct Search
{
	const GbmScope *scope;
	GbmColumnSet columns;
} Search;

/*
 * A key keeps its value's exact image (segment/key.h), whatever the operator class and collation
 * take to be equal.  Of an array or a document, the index has only the parts.
 */
int
gbm_returning_column(const GbmScope *scope, Node *node)
{
	GbmColumnRef ref;

	if (IsA(node, Const) || (IsA(node, Var) && ((Var *) node)->varattno <= 0) ||
	    gbm_strip_relabels(node) != node)
		return -1;
	return gbm_scope_find_scalar(scope, node, &ref) && ref.index == 0 ? ref.column : -1;
}

static bool
needs_heap(Node *node, void *argument)
{
	Search *search = argument;

	if (node == NULL)
		return false;

	int column = gbm_returning_column(search->scope, node);

	if (column >= 0)
	{
		search->columns |= (GbmColumnSet) 1 << column;
		return false;
	}
	if (IsA(node, Var))
		return ((Var *) node)->varno == search->scope->varno &&
		       ((Var *) node)->varattno != TableOidAttributeNumber;
	return expression_tree_walker(node, needs_heap, search);
}

bool
gbm_driver_covers(const GbmScope *scope, Node *exprs, GbmColumnSet *columns)
{
	Search search = {scope, 0};
	bool covers = !needs_heap(exprs, &search);

	*columns = search.columns;
	return covers;
}

static bool
is_storage_function(Oid function)
{
#ifdef F_PG_COLUMN_TOAST_CHUNK_ID
	if (function == F_PG_COLUMN_TOAST_CHUNK_ID)
		return true;
#endif
	return function == F_PG_COLUMN_SIZE || function == F_PG_COLUMN_COMPRESSION;
}

static bool
inspects_storage(Node *node, void *argument)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && is_storage_function(((FuncExpr *) node)->funcid))
		return true;
	return expression_tree_walker(node, inspects_storage, argument);
}

bool
gbm_inspects_storage(Node *exprs)
{
	return inspects_storage(exprs, NULL);
}
