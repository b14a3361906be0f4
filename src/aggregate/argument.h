/*
 * argument.h
 *	  Sees through what queries wrap an aggregate's argument in: a CASE, or a numeric constant.
 */
#ifndef GBM_AGGREGATE_ARGUMENT_H
#define GBM_AGGREGATE_ARGUMENT_H

#include "nodes/primnodes.h"

/* An aggregate's argument, with any CASE around it moved into its conditions. */
typedef struct GbmArgument
{
	Node *value;           /* or NULL for count(*) */
	List *conditions;      /* under which the value counts */
	List *zero_conditions; /* under which a sum adds 0 instead, or NIL */
	int zero_scale;
} GbmArgument;

/* For aggregates that ignore NULL, f(CASE WHEN p THEN x END) is f(x) FILTER (WHERE p). */
extern GbmArgument gbm_unwrap_argument(const Aggref *aggregate, bool is_sum);

/* Is this integer or numeric a constant whole number?  *scale is 1 for one written as 0.0. */
extern bool gbm_is_integer_constant(const Node *expr, int64 *value, int *scale);

#endif
