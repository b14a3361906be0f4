/*
 * key_list.h
 *	  Turns a list of integers, dates or times straight into a set of keys.
 *
 * A long list would otherwise take some twenty calls of the comparison function for each value.
 */
#ifndef GBM_KEY_LIST_H
#define GBM_KEY_LIST_H

#include "query/bind/value_set.h"
#include "query/match/predicate.h"
#include "utils/array.h"

/*
 * The keys that equal a value of the list.  NULL if the list is short, or unless the leaf tests for
 * equality by a built-in function that is known to compare keys.
 */
extern GbmValueSet *gbm_keys_of_list(const GbmKeyType *type, const GbmPredicate *leaf,
                                     ArrayType *array);

#endif
