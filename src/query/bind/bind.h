/*
 * bind.h
 *	  Gives a predicate's constants their values, and resolves SQL's NULL logic.
 */
#ifndef GBM_BIND_H
#define GBM_BIND_H

#include "query/bind/filter.h"
#include "query/match/clause.h"
#include "query/match/formula.h"

/* The rows on which the predicate is true.  All of it lives in CurrentMemoryContext. */
extern GbmFilter *gbm_bind(const GbmScope *scope, const GbmPredicate *predicate,
                           ExprContext *econtext);

/* Likewise gives a copy of a formula values for its constants, and filters for its tests. */
extern GbmFormula *gbm_bind_formula(const GbmScope *scope, const GbmFormula *formula,
                                    ExprContext *econtext);

#endif
