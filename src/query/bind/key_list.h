/*
 * key_list.h
 *	  Turns a list of integers, dates or times straight into a set of keys.
 *
 * A long list would otherwise take some twenty calls of the comparison function for each value.
 */
#ifndef GBM_KEY_LIST_H
#define GBM_KEY_LIST_H

#include "query/bind/comparison.h"

/* False unless the leaf tests for equality by a built-in function that is known to compare keys. */
extern bool gbm_compare_with_keys(const GbmKeyType *type, const GbmPredicate *leaf,
                                  ArrayType *array, GbmComparison *comparison);

#endif
