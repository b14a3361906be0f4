/*
 * harmless.c
 *	  The list of built-in functions that may see the values of dead and hidden rows.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "query/match/harmless.h"
#include "query/match/pattern.h"

/* Text of this size can be converted to wide characters, or indexed by character, within 1 GB. */
#define MAX_TEXT_BYTES (64.0 * 1024 * 1024)

/* A change of case can triple the bytes of a character. */
#define CASE_GROWTH 3

/* Functions that are defined for every input, though the catalog does not call them leakproof. */
static const Oid total_functions[] = {F_LOWER_TEXT,
                                      F_UPPER_TEXT,
                                      F_INITCAP,
                                      F_LENGTH_TEXT,
                                      F_LENGTH_BPCHAR,
                                      F_CHAR_LENGTH_TEXT,
                                      F_OCTET_LENGTH_TEXT,
                                      F_BTRIM_TEXT,
                                      F_LTRIM_TEXT,
                                      F_RTRIM_TEXT,
                                      F_BTRIM_TEXT_TEXT,
                                      F_LTRIM_TEXT_TEXT,
                                      F_RTRIM_TEXT_TEXT,
                                      F_LEFT,
                                      F_RIGHT,
                                      F_TEXTCAT,
                                      F_SUBSTR_TEXT_INT4,
                                      F_SUBSTRING_TEXT_INT4,
                                      F_TEXT_BPCHAR,
                                      F_TEXT_BOOL,
                                      F_TEXT_NAME,

                                      F_INT2AND,
                                      F_INT2OR,
                                      F_INT2XOR,
                                      F_INT2NOT,
                                      F_INT2SHL,
                                      F_INT2SHR,
                                      F_INT4AND,
                                      F_INT4OR,
                                      F_INT4XOR,
                                      F_INT4NOT,
                                      F_INT4SHL,
                                      F_INT4SHR,
                                      F_INT8AND,
                                      F_INT8OR,
                                      F_INT8XOR,
                                      F_INT8NOT,
                                      F_INT8SHL,
                                      F_INT8SHR,

                                      F_INT4_INT2,
                                      F_INT8_INT2,
                                      F_INT8_INT4,
                                      F_INT4_BOOL,
                                      F_BOOL_INT4,
                                      F_NUMERIC_INT2,
                                      F_NUMERIC_INT4,
                                      F_NUMERIC_INT8,
                                      F_FLOAT8_INT2,
                                      F_FLOAT8_INT4,
                                      F_FLOAT8_INT8,
                                      F_FLOAT8_FLOAT4,
                                      F_MONEY_INT4,
                                      F_FLOOR_FLOAT8,
                                      F_CEIL_FLOAT8,
                                      F_CEILING_FLOAT8,
                                      F_ROUND_FLOAT8,
                                      F_TRUNC_FLOAT8,
                                      F_ABS_FLOAT8,
                                      F_ABS_NUMERIC,

                                      F_NUMERIC_EQ,
                                      F_NUMERIC_NE,
                                      F_NUMERIC_LT,
                                      F_NUMERIC_LE,
                                      F_NUMERIC_GT,
                                      F_NUMERIC_GE,
                                      F_ENUM_EQ,
                                      F_ENUM_NE,
                                      F_ENUM_LT,
                                      F_ENUM_LE,
                                      F_ENUM_GT,
                                      F_ENUM_GE,

                                      F_HOST,
                                      F_FAMILY,
                                      F_MASKLEN,
                                      F_NETWORK,
                                      F_TEXT_INET,
                                      F_NETWORK_SUB,
                                      F_NETWORK_SUBEQ,
                                      F_NETWORK_SUP,
                                      F_NETWORK_SUPEQ,
                                      F_NETWORK_OVERLAP};

/* These refuse nondeterministic collations. */
static const Oid search_functions[] = {F_STARTS_WITH, F_STRPOS, F_POSITION_TEXT_TEXT, F_SPLIT_PART};

/* Harmless when their last argument is a positive constant. */
static const Oid positive_argument_functions[] = {F_INT2DIV,
                                                  F_INT4DIV,
                                                  F_INT8DIV,
                                                  F_INT24DIV,
                                                  F_INT84DIV,
                                                  F_INT2MOD,
                                                  F_INT4MOD,
                                                  F_INT8MOD,
                                                  F_SUBSTR_TEXT_INT4_INT4,
                                                  F_SUBSTRING_TEXT_INT4_INT4,
                                                  F_SPLIT_PART};

#define IS_LISTED(function, list) is_listed(function, list, lengthof(list))

static bool
is_listed(Oid function, const Oid *list, size_t length)
{
	for (size_t i = 0; i < length; i++)
	{
		if (list[i] == function)
			return true;
	}
	return false;
}

/* Given text of no known collation, a function that needs one fails as soon as it is called. */
static bool
lacks_collation(List *args, Oid collation)
{
	ListCell *cell;

	foreach (cell, OidIsValid(collation) ? NIL : args)
	{
		if (type_is_collatable(exprType(lfirst(cell))))
			return true;
	}
	return false;
}

static bool
call_is_harmless(const GbmScope *scope, Oid function, List *args, Oid collation)
{
	const GbmPatternFunction *matching = gbm_pattern_function(function);
	bool is_search = IS_LISTED(function, search_functions);

	if (lacks_collation(args, collation) ||
	    ((matching != NULL || is_search) && !get_collation_isdeterministic(collation)))
		return false;
	if (matching != NULL && matching->is_regex && IsA(llast(args), Const))
		return gbm_patterns_are_safe(matching, llast(args), collation);
	if (matching != NULL || IS_LISTED(function, positive_argument_functions))
		return gbm_scope_is_constant(scope, llast(args));

	return is_search || IS_LISTED(function, total_functions) ||
	       (function < FirstGenbkiObjectId && get_func_leakproof(function));
}

/* May this type be cast to text through its output function? */
static bool
output_is_harmless(Oid type)
{
	type = getBaseType(type);
	return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID ||
	       type == UUIDOID || type == MACADDROID || type_is_enum(type);
}

bool
gbm_as_call(Node *node, GbmCallExpr *call)
{
	if (IsA(node, FuncExpr))
	{
		FuncExpr *func = (FuncExpr *) node;

		*call = (GbmCallExpr){func->funcid, func->args, func->inputcollid};
	}
	else if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
	{
		OpExpr *op = (OpExpr *) node;

		*call = (GbmCallExpr){get_opcode(op->opno), op->args, op->inputcollid};
	}
	else if (IsA(node, ScalarArrayOpExpr))
	{
		ScalarArrayOpExpr *op = (ScalarArrayOpExpr *) node;

		*call = (GbmCallExpr){get_opcode(op->opno), op->args, op->inputcollid};
	}
	else
		return false;
	return true;
}

bool
gbm_node_is_harmless(const GbmScope *scope, Node *node)
{
	GbmCallExpr call;

	if (gbm_as_call(node, &call))
		return call_is_harmless(scope, call.function, call.args, call.collation);

	switch (nodeTag(node))
	{
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_NullTest:
		case T_RelabelType:
			return true;
		case T_CoerceViaIO:
		{
			CoerceViaIO *cast = (CoerceViaIO *) node;

			return (cast->resulttype == TEXTOID || cast->resulttype == VARCHAROID) &&
			       output_is_harmless(exprType((Node *) cast->arg));
		}
		default:
			return false;
	}
}

static bool
is_positive(const Const *integer)
{
	switch (integer->constlen)
	{
		case sizeof(int16):
			return DatumGetInt16(integer->constvalue) > 0;
		case sizeof(int32):
			return DatumGetInt32(integer->constvalue) > 0;
		default:
			return DatumGetInt64(integer->constvalue) > 0;
	}
}

bool
gbm_bound_call_is_harmless(const GbmCallExpr *call)
{
	const GbmPatternFunction *matching = gbm_pattern_function(call->function);

	if (matching == NULL && !IS_LISTED(call->function, positive_argument_functions))
		return true;

	const Const *last = llast(call->args);

	if (!IsA(last, Const))
		return false;
	return matching != NULL ? gbm_patterns_are_safe(matching, last, call->collation)
	                        : last->constisnull || is_positive(last);
}

typedef struct Growth
{
	double sum_bytes;     /* of the values just looked at */
	double largest_bytes; /* of those, the largest */
} Growth;

/* Bounds the size of a node's value by those of its inputs, and adds it to the parent's Growth. */
static bool
bound_size(Node *node, void *argument)
{
	Growth *parent = argument;
	Growth inputs = {0};
	GbmCallExpr call = {0};

	if (node == NULL)
		return false;
	if (IsA(node, List))
		return expression_tree_walker(node, bound_size, parent);
	if (expression_tree_walker(node, bound_size, &inputs))
		return true;

	double nbytes = inputs.largest_bytes;

	gbm_as_call(node, &call);
	if (IsA(node, Const) && !((Const *) node)->constisnull && ((Const *) node)->constlen == -1)
		nbytes = (double) toast_raw_datum_size(((Const *) node)->constvalue);
	else if (IsA(node, CoerceToDomainValue))
		nbytes = GBM_MAX_KEY_BYTES;
	else if (call.function == F_TEXTCAT)
		nbytes = inputs.sum_bytes;
	else if (call.function == F_LOWER_TEXT || call.function == F_UPPER_TEXT ||
	         call.function == F_INITCAP)
		nbytes *= CASE_GROWTH;
	parent->sum_bytes += nbytes;
	parent->largest_bytes = Max(parent->largest_bytes, nbytes);
	return nbytes > MAX_TEXT_BYTES;
}

bool
gbm_may_grow_too_large(Node *bound)
{
	return bound_size(bound, &(Growth){0});
}
