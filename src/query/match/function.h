/*
 * function.h
 *	  Expressions over one index column, evaluated on its distinct values and not on its rows.
 *
 * A dictionary holds the values of dead and hidden rows too, so only expressions that can neither
 * fail nor reveal their input qualify.
 */
#ifndef GBM_FUNCTION_H
#define GBM_FUNCTION_H

#include "nodes/execnodes.h"
#include "query/match/scope.h"

typedef struct GbmFunction GbmFunction;

/* Is this a harmless expression over exactly one index column? */
extern bool gbm_function_match(const GbmScope *scope, Node *expr, GbmColumnRef *ref);

/*
 * Prepares a matched expression, in CurrentMemoryContext, with today's values of its parameters.
 * NULL if those make it able to fail, as a malformed LIKE pattern does.
 */
extern GbmFunction *gbm_function_bind(const GbmScope *scope, Node *expr, ExprContext *econtext);

/* Works in CurrentMemoryContext, which the caller resets from time to time. */
extern Datum gbm_function_call(GbmFunction *function, Datum value, bool *isnull);

/* Evaluates an expression that is constant in the scope, detoasted, into CurrentMemoryContext. */
extern Const *gbm_evaluate_constant(Node *expr, ExprContext *econtext);

#endif
