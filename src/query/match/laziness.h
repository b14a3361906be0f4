/*
 * laziness.h
 *	  Keeps out of the index what CASE, COALESCE and FILTER promise not to evaluate.
 *
 * A scan evaluates an expression's constants before it has seen a row, and an aggregate's argument
 * before it has tested the FILTER.  Where a row's value decides whether SQL reaches such a part,
 * that is sound only if the part cannot fail.
 */
#ifndef GBM_LAZINESS_H
#define GBM_LAZINESS_H

#include "nodes/pathnodes.h"

#include "query/match/scope.h"

/* Could the index fail in a part of this expression or aggregate that no row reaches? */
extern bool gbm_needs_lazy_evaluation(PlannerInfo *root, const RelOptInfo *table, Node *expr);

/* Could binding the expression's constants fail, which SQL never does unless it finds a row? */
extern bool gbm_binding_may_fail(PlannerInfo *root, const GbmScope *scope, Node *expr);

/* For an expression that reads no row. */
extern bool gbm_constant_may_fail(PlannerInfo *root, Node *expr);

/* Could the expression fail on the values of some row?  Its constant parts are not judged. */
extern bool gbm_may_fail_on_a_row(const RelOptInfo *table, Node *expr);

#endif
