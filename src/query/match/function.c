/*
 * function.c
 *	  Recognises harmless expressions over one index column.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "query/match/function.h"
#include "query/match/harmless.h"

typedef struct MatchContext
{
	const GbmScope *scope;
	bool has_column;
	GbmColumnRef ref;
} MatchContext;

static bool
disqualifies(Node *node, void *argument)
{
	MatchContext *context = argument;
	GbmColumnRef ref;

	if (node == NULL || gbm_scope_is_constant(context->scope, node))
		return false;
	if (gbm_is_container(node))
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
