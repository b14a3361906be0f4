/*
 * operator.h
 *	  Matches an operator between an index column and a constant.
 */
#ifndef GBM_OPERATOR_H
#define GBM_OPERATOR_H

#include "query/match/predicate.h"

/* A leaf, perhaps under NOT.  NULL if the clause is no such operator. */
extern GbmPredicate *gbm_operator_match(const GbmScope *scope, Node *clause);

/* The operator's strategy in the column's family, if the index orders as it does.  Otherwise 0. */
extern int gbm_operator_strategy(const GbmScope *scope, GbmColumnRef ref, Oid opno, Oid collation);

#endif
