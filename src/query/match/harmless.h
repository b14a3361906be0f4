/*
 * harmless.h
 *	  Which built-in functions never raise an error or reveal a value, whatever the column holds.
 */
#ifndef GBM_HARMLESS_H
#define GBM_HARMLESS_H

#include "query/match/scope.h"

typedef struct GbmCallExpr
{
	Oid function;
	List *args;
	Oid collation;
} GbmCallExpr;

/* False unless the node is a call of a function or an operator. */
extern bool gbm_as_call(Node *node, GbmCallExpr *call);

/* Judges the node itself, and not what is below it. */
extern bool gbm_node_is_harmless(const GbmScope *scope, Node *node);

/*
 * Some calls are harmless only for certain values of their constant arguments, which may not be
 * known until execution.  This checks those, and is false while one is not yet a Const node.
 */
extern bool gbm_bound_call_is_harmless(const GbmCallExpr *call);

/*
 * Could some value of the column make text so long that allocating it fails?  The expression has
 * Const nodes for its constants, and a CoerceToDomainValue for its column.
 */
extern bool gbm_may_grow_too_large(Node *bound);

#endif
