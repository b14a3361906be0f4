/*
 * function.c
 *	  Recognises, prepares and calls harmless expressions over one index column.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "query/match/function.h"
#include "query/match/harmless.h"

struct GbmFunction
{
	ExprState *state;
	ExprContext *econtext; /* its domain value is the column's value */
};

typedef struct MatchContext
{
	const GbmScope *scope;
	bool has_column;
	GbmColumnRef ref;
} MatchContext;

typedef struct BindContext
{
	const GbmScope *scope;
	ExprContext *econtext;
	bool may_fail;
} BindContext;

/* Lists and WHEN arms hold expressions, but have no value of their own. */
static bool
is_container(Node *node)
{
	return IsA(node, List) || IsA(node, CaseWhen);
}

static bool
disqualifies(Node *node, void *argument)
{
	MatchContext *context = argument;
	GbmColumnRef ref;

	if (node == NULL || gbm_scope_is_constant(context->scope, node))
		return false;
	if (is_container(node))
		return expression_tree_walker(node, disqualifies, context);
	if (gbm_scope_find_scalar(context->scope, node, &ref))
	{
		if (context->has_column)
			return ref.index != context->ref.index || ref.column != context->ref.column;
		context->has_column = true;
		context->ref = ref;
		return false;
	}
	return !gbm_node_is_harmless(context->scope, node) ||
	       expression_tree_walker(node, disqualifies, context);
}

bool
gbm_function_match(const GbmScope *scope, Node *expr, GbmColumnRef *ref)
{
	MatchContext context = {.scope = scope};

	if (disqualifies(expr, &context) || !context.has_column)
		return false;
	*ref = context.ref;
	return true;
}

Const *
gbm_evaluate_constant(Node *expr, ExprContext *econtext)
{
	if (IsA(expr, Const))
		return (Const *) expr;

	Oid type = exprType(expr);
	ExprState *state = ExecInitExprWithParams((Expr *) expr, econtext->ecxt_param_list_info);
	bool isnull;
	Datum value = ExecEvalExpr(state, econtext, &isnull);
	int16 typlen;
	bool typbyval;

	get_typlenbyval(type, &typlen, &typbyval);
	if (!isnull && typlen == -1)
		value = PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	else if (!isnull)
		value = datumCopy(value, typbyval, typlen);
	return makeConst(type, exprTypmod(expr), exprCollation(expr), typlen, value, isnull, typbyval);
}

static Node *
make_column_value(Node *column)
{
	CoerceToDomainValue *value = makeNode(CoerceToDomainValue);

	value->typeId = exprType(column);
	value->typeMod = exprTypmod(column);
	value->collation = exprCollation(column);
	value->location = -1;
	return (Node *) value;
}

static Node *substitute(Node *node, void *argument);

static bool
is_bool_constant(const Node *node, bool value)
{
	const Const *constant = (const Const *) node;

	return IsA(node, Const) && !constant->constisnull &&
	       DatumGetBool(constant->constvalue) == value;
}

/* Skips the arms that a constant rules out, as in "CASE WHEN $1 <> 0 THEN a = 10 / $1 END". */
static Node *
substitute_case(const CaseExpr *choice, BindContext *context)
{
	CaseExpr *bound = palloc(sizeof(CaseExpr));
	bool spell_out = gbm_scope_is_constant(context->scope, (Node *) choice->arg);
	ListCell *cell;

	*bound = *choice;
	bound->arg = spell_out ? NULL : (Expr *) substitute((Node *) choice->arg, context);
	bound->args = NIL;
	foreach (cell, choice->args)
	{
		const CaseWhen *when = lfirst(cell);
		Node *test =
			substitute(spell_out ? gbm_case_test(choice, when) : (Node *) when->expr, context);

		if (is_bool_constant(test, true))
		{
			bound->defresult = when->result;
			break;
		}
		if (IsA(test, Const))
			continue;

		CaseWhen *arm = makeNode(CaseWhen);

		arm->expr = (Expr *) test;
		arm->result = (Expr *) substitute((Node *) when->result, context);
		bound->args = lappend(bound->args, arm);
	}
	bound->defresult = (Expr *) substitute((Node *) bound->defresult, context);
	return bound->args != NIL ? (Node *) bound : (Node *) bound->defresult;
}

/* Likewise, AND and OR stop at a constant that settles them. */
static Node *
substitute_connective(const BoolExpr *connective, BindContext *context)
{
	List *args = NIL;
	ListCell *cell;

	foreach (cell, connective->args)
	{
		args = lappend(args, substitute(lfirst(cell), context));
		if (is_bool_constant(llast(args), connective->boolop == OR_EXPR))
			return llast(args);
	}
	return (Node *) makeBoolExpr(connective->boolop, args, -1);
}

static Node *
substitute(Node *node, void *argument)
{
	BindContext *context = argument;
	GbmColumnRef ref;
	GbmCallExpr call;

	if (node == NULL)
		return NULL;
	if (is_container(node))
		return expression_tree_mutator(node, substitute, context);
	if (gbm_scope_is_constant(context->scope, node))
		return (Node *) gbm_evaluate_constant(node, context->econtext);
	if (gbm_scope_find_scalar(context->scope, node, &ref))
		return make_column_value(node);
	if (IsA(node, CaseExpr))
		return substitute_case((CaseExpr *) node, context);
	if (is_andclause(node) || is_orclause(node))
		return substitute_connective((BoolExpr *) node, context);

	node = expression_tree_mutator(node, substitute, context);
	if (gbm_as_call(node, &call) && !gbm_bound_call_is_harmless(call.function, call.args))
		context->may_fail = true;
	return node;
}

GbmFunction *
gbm_function_bind(const GbmScope *scope, Node *expr, ExprContext *econtext)
{
	BindContext context = {.scope = scope, .econtext = econtext};
	Node *bound = substitute(expr, &context);

	if (context.may_fail)
		return NULL;

	GbmFunction *function = palloc(sizeof(GbmFunction));

	function->state = ExecInitExpr((Expr *) bound, NULL);
	function->econtext = CreateStandaloneExprContext();
	return function;
}

Datum
gbm_function_call(GbmFunction *function, Datum value, bool *isnull)
{
	function->econtext->domainValue_datum = value;
	function->econtext->domainValue_isNull = *isnull;
	return ExecEvalExpr(function->state, function->econtext, isnull);
}
