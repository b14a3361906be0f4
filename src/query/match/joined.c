/*
 * joined.c
 *	  Recognises joined columns, and conditions that can be tried on each of one's values.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "query/match/function.h"
#include "query/match/joined.h"

GbmJoinedColumn *
gbm_joined_column(const GbmScope *scope, Node *expr)
{
	const Var *var = (const Var *) gbm_strip_relabels(expr);

	if (!IsA(var, Var) || var->varno != INDEX_VAR || var->varattno > scope->njoined)
		return NULL;
	return &scope->joined[var->varattno - 1];
}

static bool
find_first(Node *node, void *found)
{
	if (node == NULL || !IsA(node, Var) || ((Var *) node)->varno != INDEX_VAR)
		return expression_tree_walker(node, find_first, found);
	*(Node **) found = node;
	return true;
}

GbmScope *
gbm_joined_scope(const GbmScope *scope, Node *clause)
{
	GbmIndex *index = palloc(sizeof(GbmIndex));
	GbmScope *alone = palloc(sizeof(GbmScope));

	*index = (GbmIndex){
		.ncolumns = 1, .exprs = palloc(sizeof(Node *)), .types = palloc0(sizeof(GbmKeyType))};
	*alone = (GbmScope){.varno = scope->varno, .nindexes = 1, .indexes = {index}};
	return find_first(clause, index->exprs) ? alone : NULL;
}

GbmPredicate *
gbm_joined_match(const GbmScope *scope, Node *clause)
{
	const GbmScope *alone = scope->njoined > 0 ? gbm_joined_scope(scope, clause) : NULL;

	if (alone == NULL || gbm_function_match(alone, clause) == NULL)
		return NULL;

	GbmJoinedColumn *column = gbm_joined_column(scope, alone->indexes[0]->exprs[0]);
	GbmPredicate *leaf =
		gbm_predicate_leaf(GBM_PREDICATE_JOINED, (GbmColumnRef){0, column->key}, clause);

	leaf->joined = column;
	return leaf;
}
