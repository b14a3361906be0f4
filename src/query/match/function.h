/*
 * function.h
 *	  Expressions over one index column, evaluated on its distinct values and not on its rows.
 *
 * A dictionary holds the values of dead and hidden rows too, so only expressions that can neither
 * fail nor reveal their input qualify.
 */
#ifndef GBM_FUNCTION_H
#define GBM_FUNCTION_H

#include "query/match/predicate.h"

/*
 * A leaf for a harmless condition on exactly one index column, or on fields of one time.  Then it
 * has the bucket within which those do not change.  NULL for any other.
 */
extern GbmPredicate *gbm_function_match(const GbmScope *scope, Node *expr);

/* Lists and WHEN arms hold expressions, but have no value of their own. */
static inline bool
gbm_is_container(const Node *node)
{
	return IsA(node, List) || IsA(node, CaseWhen);
}

#endif
