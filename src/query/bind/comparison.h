/*
 * comparison.h
 *	  The values of a column that compare in some way with a value, or with any of a list.
 */
#ifndef GBM_COMPARISON_H
#define GBM_COMPARISON_H

#include "query/bind/value_set.h"
#include "query/match/predicate.h"
#include "utils/array.h"

/* Distinct values in ascending order. */
typedef struct GbmValueList
{
	int count;
	Datum *values;
	bool had_null;
} GbmValueList;

/* What a leaf makes of its argument. */
typedef struct GbmComparison
{
	GbmValueSet *set;
	bool is_empty_list;
	bool had_null;
} GbmComparison;

/* The values point into the array. */
extern GbmValueList gbm_sorted_elements(ArrayType *array, Oid sort_function, Oid collation);

/* Sets are in CurrentMemoryContext, and may point to the values that they were made from. */
extern GbmValueSet *gbm_compare_with_values(const GbmKeyType *type, const GbmPredicate *leaf,
                                            const GbmValueList *list);

/* This keeps no pointer into the array.  A query's scans share what is large in the set. */
extern GbmComparison gbm_compare_with_array(const GbmKeyType *type, const GbmPredicate *leaf,
                                            const ArrayType *array, ExprContext *econtext);

#endif
