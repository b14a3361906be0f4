/*
 * function.c
 *	  Recognises harmless expressions over one index column.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "query/match/function.h"
#include "query/match/harmless.h"
#include "query/match/time_field.h"

typedef struct MatchContext
{
	const GbmScope *scope;
	bool has_column;
	GbmColumnRef ref;
	GbmTimeField field; /* the finest, if the column is read only through fields */
} MatchContext;

/* The grains of several fields are nested only if they are of the same time. */
static bool
add_field(MatchContext *context, const GbmTimeField *field)
{
	if (context->has_column && !equal(context->field.time, field->time))
		return false;
	if (!context->has_column || field->grain < context->field.grain)
		context->field = *field;
	context->has_column = true;
	context->ref = field->bucket->ref;
	return true;
}

static bool
disqualifies(Node *node, void *argument)
{
	MatchContext *context = argument;
	GbmColumnRef ref;
	GbmTimeField field;

	if (node == NULL || gbm_scope_is_constant(context->scope, node))
		return false;
	if (gbm_is_container(node))
		return expression_tree_walker(node, disqualifies, context);
	if (gbm_scope_find_scalar(context->scope, node, &ref))
	{
		if (context->has_column)
			return context->field.bucket != NULL || ref.index != context->ref.index ||
			       ref.column != context->ref.column;
		context->has_column = true;
		context->ref = ref;
		return false;
	}
	if (gbm_time_field_match(context->scope, node, &field))
		return !add_field(context, &field);
	return !gbm_node_is_harmless(context->scope, node) ||
	       expression_tree_walker(node, disqualifies, context);
}

GbmPredicate *
gbm_function_match(const GbmScope *scope, Node *expr)
{
	MatchContext context = {.scope = scope};

	if (disqualifies(expr, &context) || !context.has_column)
		return NULL;

	GbmPredicate *leaf = gbm_predicate_leaf(GBM_PREDICATE_FUNCTION, context.ref, expr);

	leaf->bucket = context.field.bucket;
	return leaf;
}
