/*
 * bound_function.c
 *	  Puts values in place of an expression's constants, and a variable in place of its column.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "query/bind/bound_function.h"
#include "query/bind/constants.h"
#include "query/match/harmless.h"

struct GbmFunction
{
	ExprState *state;
	ExprContext *econtext; /* its domain value is the column's value */

	Node *unexamined; /* the expression, until its search is wanted */
	const GbmPatternSearch *search;
};

typedef struct BindContext
{
	const GbmScope *scope;
	ExprContext *econtext;
	bool may_fail;
} BindContext;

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
	if (gbm_is_container(node))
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
	if (gbm_as_call(node, &call) && !gbm_bound_call_is_harmless(&call))
		context->may_fail = true;
	return node;
}

GbmFunction *
gbm_function_bind(const GbmScope *scope, Node *expr, ExprContext *econtext)
{
	BindContext context = {.scope = scope, .econtext = econtext};
	Node *bound = substitute(expr, &context);

	if (context.may_fail || gbm_may_grow_too_large(bound))
		return NULL;

	GbmFunction *function = palloc(sizeof(GbmFunction));

	function->state = ExecInitExpr((Expr *) bound, NULL);
	function->econtext = CreateStandaloneExprContext();
	function->unexamined = bound;
	return function;
}

const GbmPatternSearch *
gbm_function_search(GbmFunction *function)
{
	if (function->unexamined != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(function));

		function->search = gbm_pattern_search_of(&(GbmScope){0}, function->unexamined);
		function->unexamined = NULL;
		MemoryContextSwitchTo(caller);
	}
	return function->search;
}

GbmBucket *
gbm_labelled_bucket(const GbmBucket *bucket, GbmFunction *label, Oid type)
{
	GbmBucket *copy = palloc(sizeof(GbmBucket));

	*copy = *bucket;
	copy->label = label;
	copy->label_type = type;
	return copy;
}

Datum
gbm_function_call(GbmFunction *function, Datum value, bool *isnull)
{
	/* One call can take long, as with a list of thousands of patterns. */
	CHECK_FOR_INTERRUPTS();
	function->econtext->domainValue_datum = value;
	function->econtext->domainValue_isNull = *isnull;
	return ExecEvalExpr(function->state, function->econtext, isnull);
}

bool
gbm_function_gives(GbmFunction *function, Datum value, bool isnull, bool wanted)
{
	MemoryContext caller = MemoryContextSwitchTo(function->econtext->ecxt_per_tuple_memory);
	Datum result = gbm_function_call(function, value, &isnull);

	MemoryContextSwitchTo(caller);
	ResetExprContext(function->econtext);
	return !isnull && DatumGetBool(result) == wanted;
}
