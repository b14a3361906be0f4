/*
 * constants.h
 *	  Evaluates the parts of a condition that are the same for all rows.
 *
 * A query may bind one condition very often: for each partition, and again at each rescan.  What
 * can serve them all is kept once, in the query's memory, so that memory does not grow with either.
 */
#ifndef GBM_CONSTANTS_H
#define GBM_CONSTANTS_H

#include "nodes/execnodes.h"
#include "utils/array.h"

/* The query's one prepared copy of an expression, which has no subplan. */
extern ExprState *gbm_prepare_expression(Node *expr, ExprContext *econtext);

/* Unless the expression is a Const, the value is a detoasted copy in CurrentMemoryContext. */
extern Const *gbm_evaluate_constant(Node *expr, ExprContext *econtext);

/* Makes something of a list, in CurrentMemoryContext.  The result may point into the list. */
typedef void *(*GbmListBuilder)(ArrayType *list, const void *argument);

/*
 * Returns what the builder makes of the list.  Scans of one query that pass the same list and the
 * same key share one result, so the key's bytes must hold all else that the result depends on.  It
 * must not be changed, and lasts until CurrentMemoryContext is reset.
 */
extern const void *gbm_share_list(ExprContext *econtext, const ArrayType *list, const void *key,
                                  Size key_bytes, GbmListBuilder build, const void *argument);

#endif
