/*
 * scope.c
 *	  Recognises a table's index columns in expressions.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"
#include "utils/rel.h"

#include "compat.h"
#include "query/match/scope.h"

typedef struct VariesContext
{
	int varno;
	bool inside_case; /* a CaseTestExpr here is fed from within the expression */
} VariesContext;

Node *
gbm_strip_relabels(Node *expr)
{
	for (;;)
	{
		if (IsA(expr, RelabelType))
			expr = (Node *) ((RelabelType *) expr)->arg;
		else if (IsA(expr, ArrayCoerceExpr) &&
		         IsA(gbm_strip_relabels((Node *) ((ArrayCoerceExpr *) expr)->elemexpr),
		             CaseTestExpr))
			expr = (Node *) ((ArrayCoerceExpr *) expr)->arg;
		else
			return expr;
	}
}

static Node *
spell_out_test(Node *node, void *subject)
{
	if (node == NULL || IsA(node, CaseExpr) || IsA(node, ArrayCoerceExpr))
		return node;
	if (IsA(node, CaseTestExpr))
		return copyObjectImpl(subject);
	return expression_tree_mutator(node, spell_out_test, subject);
}

Node *
gbm_case_test(const CaseExpr *choice, const CaseWhen *when)
{
	return choice->arg ? spell_out_test((Node *) when->expr, choice->arg) : (Node *) when->expr;
}

GbmIndex *
gbm_index_describe(Relation index, int varno)
{
	GbmIndex *result = palloc(sizeof(GbmIndex));
	List *expressions = RelationGetIndexExpressions(index);
	int next_expression = 0;

	if (varno != 1)
		ChangeVarNodes((Node *) expressions, 1, varno, 0);

	result->relation = index;
	result->ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	result->types = gbm_key_types(index);
	result->exprs = palloc(result->ncolumns * sizeof(Node *));
	for (int i = 0; i < result->ncolumns; i++)
	{
		AttrNumber attno = index->rd_index->indkey.values[i];

		/* Vars are matched by number alone, so their type is of no account. */
		if (attno != 0)
			result->exprs[i] = (Node *) makeVar(varno, attno, InvalidOid, -1, InvalidOid, 0);
		else
			result->exprs[i] = gbm_strip_relabels(list_nth(expressions, next_expression++));
	}
	return result;
}

static bool
is_same_column(const Node *column, const Node *expr)
{
	if (nodeTag(column) != nodeTag(expr))
		return false;
	if (!IsA(column, Var))
		return equal(column, expr);

	const Var *a = (const Var *) column;
	const Var *b = (const Var *) expr;

	return a->varno == b->varno && a->varattno == b->varattno && b->varlevelsup == 0;
}

bool
gbm_scope_next_column(const GbmScope *scope, Node *expr, GbmColumnRef *ref)
{
	expr = gbm_strip_relabels(expr);
	for (; ref->index < scope->nindexes; ref->index++, ref->column = -1)
	{
		const GbmIndex *index = scope->indexes[ref->index];

		while (++ref->column < index->ncolumns)
		{
			if (is_same_column(index->exprs[ref->column], expr))
				return true;
		}
	}
	return false;
}

bool
gbm_scope_find_scalar(const GbmScope *scope, Node *expr, GbmColumnRef *ref)
{
	*ref = GBM_BEFORE_FIRST_COLUMN;
	while (gbm_scope_next_column(scope, expr, ref))
	{
		if (!gbm_scope_type(scope, *ref)->is_array)
			return true;
	}
	return false;
}

static bool
varies(Node *node, void *argument)
{
	VariesContext context = *(VariesContext *) argument;

	if (node == NULL)
		return false;
	if (context.varno == 0 && (IsA(node, Var) || IsA(node, PlaceHolderVar)))
		return true;
	if (IsA(node, Var))
		return ((Var *) node)->varno == context.varno || ((Var *) node)->varno == INDEX_VAR;
	if (IsA(node, CurrentOfExpr))
		return true;
	if (IsA(node, CaseTestExpr))
		return !context.inside_case;
	if (IsA(node, CaseExpr) || IsA(node, ArrayCoerceExpr))
		context.inside_case = true;
	return expression_tree_walker(node, varies, &context);
}

bool
gbm_scope_is_constant(const GbmScope *scope, Node *expr)
{
	VariesContext context = {.varno = scope->varno};

	return !varies(expr, &context);
}
