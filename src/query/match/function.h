/*
 * function.h
 *	  Expressions over one index column, evaluated on its distinct values and not on its rows.
 *
 * A dictionary holds the values of dead and hidden rows too, so only expressions that can neither
 * fail nor reveal their input qualify.
 */
#ifndef GBM_FUNCTION_H
#define GBM_FUNCTION_H

#include "query/match/scope.h"

/* Is this a harmless expression over exactly one index column? */
extern bool gbm_function_match(const GbmScope *scope, Node *expr, GbmColumnRef *ref);

/* Lists and WHEN arms hold expressions, but have no value of their own. */
static inline bool
gbm_is_container(const Node *node)
{
	return IsA(node, List) || IsA(node, CaseWhen);
}

#endif
