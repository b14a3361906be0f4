/*
 * clause.h
 *	  Restates a clause of SQL as a predicate, if the indexes in scope can answer it.
 */
#ifndef GBM_CLAUSE_H
#define GBM_CLAUSE_H

#include "query/match/predicate.h"

/*
 * NULL if some part of the clause cannot be answered, or it is too deep or too large.  The caller
 * has made sure that it is not volatile and has no subplan.
 */
extern GbmPredicate *gbm_predicate_match(const GbmScope *scope, Node *clause);

/* For a clause that did not match: the part that cannot be answered, or NULL if it is too large. */
extern Node *gbm_unmatched_part(const GbmScope *scope, Node *clause);

/* The AND of clauses that the planner has already matched in the same scope. */
extern GbmPredicate *gbm_predicate_of_clauses(const GbmScope *scope, List *clauses);

#endif
