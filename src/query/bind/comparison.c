/*
 * comparison.c
 *	  Sorts a list, and turns it into ranges of a column's values.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "query/bind/bucket_edges.h"
#include "query/bind/comparison.h"
#include "query/bind/constants.h"
#include "query/bind/key_list.h"

typedef struct Ordering
{
	FmgrInfo compare;
	Oid collation;
} Ordering;

typedef struct ListUse
{
	const GbmKeyType *type;
	const GbmPredicate *leaf;
} ListUse;

static int
compare_values(const void *a, const void *b, void *argument)
{
	Ordering *ordering = argument;

	CHECK_FOR_INTERRUPTS();
	return DatumGetInt32(FunctionCall2Coll(&ordering->compare, ordering->collation,
	                                       *(const Datum *) a, *(const Datum *) b));
}

GbmValueList
gbm_sorted_elements(ArrayType *array, Oid sort_function, Oid collation)
{
	Ordering ordering = {.collation = collation};
	GbmValueList list = {0};
	int nelements;
	int nvalues = 0;
	bool *isnull;
	int16 typlen;
	bool typbyval;
	char typalign;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &typlen, &typbyval, &typalign);
	deconstruct_array(array, ARR_ELEMTYPE(array), typlen, typbyval, typalign, &list.values, &isnull,
	                  &nelements);
	for (int i = 0; i < nelements; i++)
	{
		if (!isnull[i])
			list.values[nvalues++] = list.values[i];
	}
	list.had_null = nvalues < nelements;
	pfree(isnull);

	fmgr_info(sort_function, &ordering.compare);
	qsort_arg(list.values, nvalues, sizeof(Datum), compare_values, &ordering);
	for (int i = 0; i < nvalues; i++)
	{
		if (i == 0 || compare_values(&list.values[list.count - 1], &list.values[i], &ordering) != 0)
			list.values[list.count++] = list.values[i];
	}
	return list;
}

/* The values that stand in the strategy's relation to some value of the list. */
static void
fill_ranges(GbmValueRanges *ranges, int strategy, const GbmValueList *list)
{
	ranges->items =
		palloc_extended((list->count + (Size) 1) * sizeof(GbmValueRange), MCXT_ALLOC_HUGE);
	if (list->count == 0)
		return;

	GbmBound open = {GBM_UNBOUNDED, 0};
	GbmBoundKind kind =
		strategy == BTLessEqualStrategyNumber || strategy == BTGreaterEqualStrategyNumber
			? GBM_INCLUSIVE
			: GBM_EXCLUSIVE;
	bool is_not_equal = strategy == GBM_NOT_EQUAL_STRATEGY;

	if (strategy == BTEqualStrategyNumber)
	{
		for (int i = 0; i < list->count; i++)
		{
			GbmBound bound = {GBM_INCLUSIVE, list->values[i]};

			ranges->items[ranges->count++] = (GbmValueRange){bound, bound};
		}
	}
	else if (is_not_equal && list->count > 1)
		ranges->items[ranges->count++] = (GbmValueRange){open, open};
	else
	{
		if (is_not_equal || strategy < BTEqualStrategyNumber)
			ranges->items[ranges->count++] =
				(GbmValueRange){open, {kind, list->values[list->count - 1]}};
		if (is_not_equal || strategy > BTEqualStrategyNumber)
			ranges->items[ranges->count++] = (GbmValueRange){{kind, list->values[0]}, open};
	}
}

GbmValueSet *
gbm_compare_with_values(const GbmKeyType *type, const GbmPredicate *leaf, const GbmValueList *list)
{
	GbmValueRanges ranges = {.bound_type = leaf->argument_type, .collation = leaf->collation};

	fmgr_info(leaf->compare_function, &ranges.compare);
	fill_ranges(&ranges, leaf->strategy, list);

	GbmValueSet *set = leaf->bucket != NULL ? gbm_bucket_set(leaf->bucket, &ranges)
	                                        : gbm_value_set_of_ranges(type, &ranges);

	if (set->kind == GBM_SET_KEYS)
		pfree(ranges.items);
	return set;
}

static void *
build_comparison(ArrayType *array, const void *argument)
{
	const ListUse *use = argument;
	GbmComparison *comparison = palloc(sizeof(GbmComparison));

	*comparison = (GbmComparison){.set = gbm_keys_of_list(use->type, use->leaf, array),
	                              .had_null = array_contains_nulls(array)};
	if (comparison->set != NULL)
		return comparison;

	GbmValueList list = gbm_sorted_elements(array, use->leaf->sort_function, use->leaf->collation);

	*comparison = (GbmComparison){gbm_compare_with_values(use->type, use->leaf, &list),
	                              list.count == 0, list.had_null};
	pfree(list.values);
	return comparison;
}

GbmComparison
gbm_compare_with_array(const GbmKeyType *type, const GbmPredicate *leaf, const ArrayType *array,
                       ExprContext *econtext)
{
	ListUse use = {type, leaf};
	const Oid key[] = {
		type->type,          type->kind,          leaf->strategy,        leaf->collation,
		leaf->argument_type, leaf->sort_function, leaf->compare_function};

	/* A bucket's steps have no place in the key.  Its set holds only keys, and so no pointer. */
	if (leaf->bucket != NULL)
		return *(GbmComparison *) build_comparison(unconstify(ArrayType *, array), &use);

	GbmComparison comparison = *(const GbmComparison *) gbm_share_list(
		econtext, array, key, sizeof(key), build_comparison, &use);
	GbmValueSet *shared = comparison.set;

	comparison.set = gbm_value_set_create(shared->kind, type);
	comparison.set->keys = shared->keys;
	comparison.set->values = shared->values;
	fmgr_info_copy(&comparison.set->values.compare, &shared->values.compare, CurrentMemoryContext);
	return comparison;
}
