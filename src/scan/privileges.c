/*
 * privileges.c
 *	  Finds the functions of an expression, and checks each as the executor does.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "query/match/harmless.h"
#include "scan/privileges.h"

static void
check_function(Oid function, Oid role, ObjectType kind)
{
	if (!OidIsValid(function))
		return;

	AclResult result = gbm_function_aclcheck(function, role, ACL_EXECUTE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, kind, get_func_name(function));
	InvokeFunctionExecuteHook(function);
}

/* The user needs EXECUTE on the aggregate, and its owner on the functions that it is made of. */
static void
check_aggregate(Oid aggregate)
{
	check_function(aggregate, GetUserId(), OBJECT_AGGREGATE);

	Datum key = ObjectIdGetDatum(aggregate);
	HeapTuple as_function = SearchSysCache1(PROCOID, key);
	HeapTuple as_aggregate = SearchSysCache1(AGGFNOID, key);

	if (!HeapTupleIsValid(as_function) || !HeapTupleIsValid(as_aggregate))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);

	Oid owner = ((Form_pg_proc) GETSTRUCT(as_function))->proowner;
	Form_pg_aggregate parts = (Form_pg_aggregate) GETSTRUCT(as_aggregate);

	check_function(parts->aggtransfn, owner, OBJECT_FUNCTION);
	check_function(parts->aggfinalfn, owner, OBJECT_FUNCTION);
	ReleaseSysCache(as_aggregate);
	ReleaseSysCache(as_function);
}

static bool
check_node(Node *node, void *unused)
{
	GbmCallExpr call;

	if (node == NULL)
		return false;
	if (IsA(node, Aggref))
		check_aggregate(((Aggref *) node)->aggfnoid);
	else if (IsA(node, ScalarArrayOpExpr) && OidIsValid(((ScalarArrayOpExpr *) node)->negfuncid))
		check_function(((ScalarArrayOpExpr *) node)->negfuncid, GetUserId(), OBJECT_FUNCTION);
	else if (gbm_as_call(node, &call))
		check_function(call.function, GetUserId(), OBJECT_FUNCTION);
	return expression_tree_walker(node, check_node, unused);
}

void
gbm_check_execute_in(Node *expr)
{
	check_node(expr, NULL);
}

void
gbm_check_execute_equality(Oid sort_operator)
{
	check_function(get_opcode(get_equality_op_for_ordering_op(sort_operator, NULL)), GetUserId(),
	               OBJECT_FUNCTION);
}
