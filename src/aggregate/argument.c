/*
 * argument.c
 *	  Finds the FILTER that a CASE hides, and the whole number in a numeric constant.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "aggregate/argument.h"
#include "query/match/scope.h"

static Node *
make_not_true_test(Node *expr)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = (Expr *) expr;
	test->booltesttype = IS_NOT_TRUE;
	test->location = -1;
	return (Node *) test;
}

/* The decimals that a numeric constant shows, or -1 if it is no finite one. */
static int
numeric_constant_scale(const Const *constant)
{
	Numeric number = DatumGetNumeric(constant->constvalue);

	if (numeric_is_nan(number) || numeric_is_inf(number))
		return -1;
	return DatumGetInt32(DirectFunctionCall1(numeric_scale, constant->constvalue));
}

bool
gbm_is_integer_constant(const Node *expr, int64 *value, int *scale)
{
	const Const *constant = (const Const *) expr;

	if (!IsA(expr, Const) || constant->constisnull)
		return false;
	*scale = constant->consttype == NUMERICOID ? numeric_constant_scale(constant) : 0;
	if (constant->consttype != NUMERICOID)
	{
		*value = constant->consttype == INT2OID   ? DatumGetInt16(constant->constvalue)
		         : constant->consttype == INT4OID ? DatumGetInt32(constant->constvalue)
		                                          : DatumGetInt64(constant->constvalue);
		return true;
	}

	double number =
		DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, constant->constvalue));

	if (*scale < 0 || number < PG_INT32_MIN || number > PG_INT32_MAX)
		return false;
	*value = (int64) number;
	return DatumGetBool(DirectFunctionCall2(numeric_eq, constant->constvalue,
	                                        NumericGetDatum(int64_to_numeric(*value))));
}

GbmArgument
gbm_unwrap_argument(const Aggref *aggregate, bool is_sum)
{
	GbmArgument argument = {.conditions =
	                            aggregate->aggfilter ? list_make1(aggregate->aggfilter) : NIL};

	if (aggregate->args == NIL)
		return argument;
	argument.value = (Node *) linitial_node(TargetEntry, aggregate->args)->expr;

	const CaseExpr *choice = (CaseExpr *) gbm_strip_relabels(argument.value);

	if (!IsA(choice, CaseExpr) || list_length(choice->args) != 1 || !IsA(choice->defresult, Const))
		return argument;

	const CaseWhen *when = linitial(choice->args);
	Node *test = gbm_case_test(choice, when);
	int64 otherwise;

	if (is_sum &&
	    gbm_is_integer_constant((Node *) choice->defresult, &otherwise, &argument.zero_scale) &&
	    otherwise == 0)
		argument.zero_conditions =
			lappend(list_copy(argument.conditions), make_not_true_test(test));
	else if (!((Const *) choice->defresult)->constisnull)
		return argument;
	argument.conditions = lappend(argument.conditions, test);
	argument.value = applyRelabelType((Node *) when->result, exprType(argument.value),
	                                  exprTypmod(argument.value), exprCollation(argument.value),
	                                  COERCE_IMPLICIT_CAST, -1, false);
	return argument;
}
