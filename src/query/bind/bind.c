/*
 * bind.c
 *	  From a predicate to a filter.
 *
 * Each node is bound for a wanted outcome, true or false.  NOT asks its child for the other one,
 * so a row on which a node is NULL is in neither filter, as SQL demands.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "query/bind/bind.h"
#include "query/bind/bucket_edges.h"
#include "query/bind/network.h"

/* The elements of an @> that are tested in the index.  The heap's row decides the rest. */
#define MAX_CONTAINED_ELEMENTS 5

typedef struct Binder
{
	const GbmScope *scope;
	ExprContext *econtext;
} Binder;

/* Distinct values in ascending order. */
typedef struct ValueList
{
	int count;
	Datum *values;
	bool had_null;
} ValueList;

typedef struct Ordering
{
	FmgrInfo compare;
	Oid collation;
} Ordering;

static GbmFilter *bind_node(Binder *binder, const GbmPredicate *predicate, bool wanted);

static GbmFilter *
filter_of_bool(bool value)
{
	return gbm_filter_constant(value ? GBM_YES : GBM_NO);
}

static GbmFilter *
either(GbmFilter *a, GbmFilter *b)
{
	return gbm_filter_join(GBM_FILTER_OR, list_make2(a, b));
}

static int
compare_values(const void *a, const void *b, void *argument)
{
	Ordering *ordering = argument;

	CHECK_FOR_INTERRUPTS();
	return DatumGetInt32(FunctionCall2Coll(&ordering->compare, ordering->collation,
	                                       *(const Datum *) a, *(const Datum *) b));
}

static ValueList
sorted_elements(Datum array_value, Oid sort_function, Oid collation)
{
	ArrayType *array = DatumGetArrayTypeP(array_value);
	Ordering ordering = {.collation = collation};
	ValueList list = {0};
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
fill_ranges(GbmValueRanges *ranges, int strategy, const ValueList *list)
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

static GbmValueSet *
comparison_set(Binder *binder, const GbmPredicate *leaf, const ValueList *list)
{
	GbmValueRanges ranges = {.bound_type = leaf->argument_type, .collation = leaf->collation};

	fmgr_info(leaf->compare_function, &ranges.compare);
	fill_ranges(&ranges, leaf->strategy, list);
	if (leaf->bucket != NULL)
		return gbm_bucket_set(leaf->bucket, &ranges);
	return gbm_value_set_of_ranges(gbm_scope_type(binder->scope, leaf->ref), &ranges);
}

static GbmFilter *
bind_comparison(Binder *binder, const GbmPredicate *leaf, Datum argument, bool wanted)
{
	ValueList list = {.count = 1, .values = &argument};

	if (leaf->kind == GBM_PREDICATE_COMPARE_ANY)
		list = sorted_elements(argument, leaf->sort_function, leaf->collation);

	/* ANY is never false of a list with a NULL, and is false of an empty one even for NULL. */
	if (!wanted && list.had_null)
		return filter_of_bool(false);
	if (list.count == 0)
		return filter_of_bool(!wanted);

	GbmValueSet *set = comparison_set(binder, leaf, &list);

	set->inverted = !wanted;
	return gbm_filter_set(leaf->ref, set);
}

/* The arrays that have an element equal to one of the list, which is of the elements' type. */
static GbmFilter *
has_any_of(GbmColumnRef ref, const GbmKeyType *type, const ValueList *list)
{
	GbmValueRanges ranges = {
		.bound_type = type->type, .compare = type->compare, .collation = type->collation};

	fill_ranges(&ranges, BTEqualStrategyNumber, list);
	return gbm_filter_set(ref, gbm_value_set_of_ranges(type, &ranges));
}

/* @> and && are NULL for a NULL array, and to them a NULL element equals nothing. */
static GbmFilter *
bind_array_operator(Binder *binder, const GbmPredicate *leaf, Datum argument, bool wanted)
{
	const GbmKeyType *type = gbm_scope_type(binder->scope, leaf->ref);
	ValueList list = sorted_elements(argument, type->compare.fn_oid, type->collation);
	GbmFilter *is_null = gbm_filter_nulls(leaf->ref);
	GbmFilter *is_true;

	if (leaf->kind == GBM_PREDICATE_OVERLAPS)
		is_true = has_any_of(leaf->ref, type, &list);
	else if (list.had_null || list.count == 0)
		is_true = list.had_null ? filter_of_bool(false) : gbm_filter_not(is_null);
	else
	{
		List *tests = NIL;

		for (int i = 0; i < Min(list.count, MAX_CONTAINED_ELEMENTS); i++)
			tests = lappend(tests, has_any_of(leaf->ref, type,
			                                  &(ValueList){.count = 1, .values = &list.values[i]}));
		if (list.count > MAX_CONTAINED_ELEMENTS)
			tests = lappend(tests, gbm_filter_constant(GBM_MAYBE));
		is_true = gbm_filter_join(GBM_FILTER_AND, tests);
	}
	return wanted ? is_true : gbm_filter_not(either(is_true, is_null));
}

/* x = ANY (array) is false only if each element, and x too unless there is none, is not NULL. */
static GbmFilter *
bind_element(Binder *binder, const GbmPredicate *leaf, Const *argument, bool wanted)
{
	ValueList list = {.count = argument->constisnull ? 0 : 1, .values = &argument->constvalue};
	GbmValueSet *set = comparison_set(binder, leaf, &list);

	if (wanted)
		return gbm_filter_set(leaf->ref, set);
	set->inverted = argument->constisnull;
	set->has_null_element = true;
	return gbm_filter_not(either(gbm_filter_set(leaf->ref, set), gbm_filter_nulls(leaf->ref)));
}

static GbmFilter *
bind_network(Binder *binder, const GbmPredicate *leaf, Datum argument, bool wanted)
{
	GbmValueRanges ranges = gbm_network_ranges(leaf->strategy, argument);
	GbmValueSet *set = gbm_value_set_of_ranges(gbm_scope_type(binder->scope, leaf->ref), &ranges);

	set->inverted = !wanted;
	return gbm_filter_set(leaf->ref, set);
}

static GbmFilter *
bind_function(Binder *binder, const GbmPredicate *leaf, bool wanted)
{
	GbmValueSet *set =
		gbm_value_set_create(GBM_SET_FUNCTION, gbm_scope_type(binder->scope, leaf->ref));

	set->wanted = wanted;
	set->function = gbm_function_bind(binder->scope, leaf->argument, binder->econtext);
	if (set->function == NULL)
		return gbm_filter_constant(GBM_MAYBE);

	GbmFilter *values = gbm_filter_set(leaf->ref, set);
	bool isnull = true;
	Datum of_null = gbm_function_call(set->function, 0, &isnull);

	if (!isnull && DatumGetBool(of_null) == wanted)
		return either(values, gbm_filter_nulls(leaf->ref));
	return values;
}

/* For a test that is never NULL. */
static GbmFilter *
two_valued(GbmFilter *is_true, bool wanted)
{
	return wanted ? is_true : gbm_filter_not(is_true);
}

static GbmFilter *
bind_with_argument(Binder *binder, const GbmPredicate *leaf, bool wanted)
{
	Const *argument = gbm_evaluate_constant(leaf->argument, binder->econtext);
	Datum value = argument->constvalue;

	if (leaf->kind == GBM_PREDICATE_HAS_ELEMENT)
		return bind_element(binder, leaf, argument, wanted);
	if (leaf->kind == GBM_PREDICATE_NOT_DISTINCT)
		return two_valued(argument->constisnull ? gbm_filter_nulls(leaf->ref)
		                                        : bind_comparison(binder, leaf, value, true),
		                  wanted);
	if (argument->constisnull)
		return filter_of_bool(false);

	switch (leaf->kind)
	{
		case GBM_PREDICATE_CONSTANT:
			return filter_of_bool(DatumGetBool(value) == wanted);
		case GBM_PREDICATE_NETWORK:
			return bind_network(binder, leaf, value, wanted);
		case GBM_PREDICATE_CONTAINS:
		case GBM_PREDICATE_OVERLAPS:
			return bind_array_operator(binder, leaf, value, wanted);
		default:
			return bind_comparison(binder, leaf, value, wanted);
	}
}

/* Stops at a child that settles it, so that "$1 = 0 OR a = 10 / $1" divides by no zero. */
static GbmFilter *
bind_connective(Binder *binder, const GbmPredicate *predicate, bool wanted)
{
	GbmFilterKind kind =
		(predicate->kind == GBM_PREDICATE_AND) == wanted ? GBM_FILTER_AND : GBM_FILTER_OR;
	List *children = NIL;
	ListCell *cell;

	foreach (cell, predicate->children)
	{
		GbmFilter *child = bind_node(binder, lfirst(cell), wanted);

		if (gbm_filter_is(child, gbm_filter_decisive(kind)))
			return child;
		children = lappend(children, child);
	}
	return gbm_filter_join(kind, children);
}

static GbmFilter *
bind_node(Binder *binder, const GbmPredicate *predicate, bool wanted)
{
	switch (predicate->kind)
	{
		case GBM_PREDICATE_AND:
		case GBM_PREDICATE_OR:
			return bind_connective(binder, predicate, wanted);
		case GBM_PREDICATE_NOT:
			return bind_node(binder, linitial(predicate->children), !wanted);
		case GBM_PREDICATE_IS_TRUE:
			return two_valued(bind_node(binder, linitial(predicate->children), true), wanted);
		case GBM_PREDICATE_IS_NULL:
			return two_valued(gbm_filter_nulls(predicate->ref), wanted);
		case GBM_PREDICATE_FUNCTION:
			return bind_function(binder, predicate, wanted);
		default:
			return bind_with_argument(binder, predicate, wanted);
	}
}

GbmFilter *
gbm_bind(const GbmScope *scope, const GbmPredicate *predicate, ExprContext *econtext)
{
	Binder binder = {scope, econtext};

	return bind_node(&binder, predicate, true);
}
