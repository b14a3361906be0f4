/*
 * unnester.h
 *	  For a facet: takes the arrays of single rows apart, and tests the condition on an element.
 */
#ifndef GBM_UNNESTER_H
#define GBM_UNNESTER_H

#include "nodes/execnodes.h"
#include "utils/array.h"

typedef struct GbmUnnester
{
	ArrayMetaState type;
	ExprState *filter; /* or NULL */
	ExprContext *econtext;
} GbmUnnester;

/* The filter, which may be NULL, is as in GbmMatchedAggregation.  Checks EXECUTE on unnest(). */
extern GbmUnnester *gbm_unnester_create(Oid element_type, Expr *filter, PlanState *parent);

/* Leaks into CurrentMemoryContext. */
extern ArrayIterator gbm_unnester_iterate(GbmUnnester *unnester, Datum array);

/* The element must be that of a visible, matching row, since the condition may fail. */
extern bool gbm_unnester_accepts(const GbmUnnester *unnester, NullableDatum element);

#endif
