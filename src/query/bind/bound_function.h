/*
 * bound_function.h
 *	  A harmless expression over one column, with values for its constants, ready to be called.
 */
#ifndef GBM_BOUND_FUNCTION_H
#define GBM_BOUND_FUNCTION_H

#include "nodes/execnodes.h"
#include "query/match/function.h"
#include "query/match/pattern_search.h"

typedef struct GbmFunction GbmFunction;

/*
 * Prepares a matched expression, in CurrentMemoryContext, with today's values of its parameters.
 * NULL if those make it able to fail, as a malformed LIKE pattern does.
 */
extern GbmFunction *gbm_function_bind(const GbmScope *scope, Node *expr, ExprContext *econtext);

/* NULL unless the function matches its column against patterns that an engine can search for. */
extern const GbmPatternSearch *gbm_function_search(GbmFunction *function);

/* A copy of the bucket, whose pieces are labelled by a function of its column. */
extern GbmBucket *gbm_labelled_bucket(const GbmBucket *bucket, GbmFunction *label, Oid type);

/* Works in CurrentMemoryContext, which the caller resets from time to time. */
extern Datum gbm_function_call(GbmFunction *function, Datum value, bool *isnull);

/* Does a boolean expression give the wanted result, and not NULL?  Leaves no memory behind. */
extern bool gbm_function_gives(GbmFunction *function, Datum value, bool isnull, bool wanted);

#endif
