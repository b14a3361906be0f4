/*
 * bind.c
 *	  Evaluates a condition's constants, and turns it into the set of rows on which it is true.
 *
 * Each node is bound for a wanted outcome, true or false.  NOT asks its child for the other one,
 * so a row on which a node is NULL is in neither filter, as SQL demands.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"

#include "query/bind/bind.h"
#include "query/bind/comparison.h"
#include "query/bind/constants.h"
#include "query/bind/containment.h"
#include "query/bind/lookup.h"
#include "query/bind/network.h"

/* The elements of an @> that are tested in the index.  The heap's row decides the rest. */
#define MAX_CONTAINED_ELEMENTS GBM_TESTS_PER_LEAF

typedef struct Binder
{
	const GbmScope *scope;
	ExprContext *econtext;
} Binder;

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

static GbmValueSet *
compare_with_value(Binder *binder, const GbmPredicate *leaf, Datum value)
{
	return gbm_compare_with_values(gbm_scope_type(binder->scope, leaf->ref), leaf,
	                               &(GbmValueList){.count = 1, .values = &value});
}

static GbmFilter *
bind_comparison(Binder *binder, const GbmPredicate *leaf, Datum argument, bool wanted)
{
	GbmValueSet *set = compare_with_value(binder, leaf, argument);

	set->inverted = !wanted;
	return gbm_filter_set(leaf->ref, set);
}

/* Frees the argument's value if that is our own copy, since each partition would keep one. */
static GbmComparison
compare_with_list(Binder *binder, const GbmPredicate *leaf, Const *argument)
{
	GbmComparison comparison =
		gbm_compare_with_array(gbm_scope_type(binder->scope, leaf->ref), leaf,
	                           DatumGetArrayTypeP(argument->constvalue), binder->econtext);

	if ((Node *) argument != leaf->argument)
		pfree(DatumGetPointer(argument->constvalue));
	return comparison;
}

/* ANY is never false of a list with a NULL, and is false of an empty one even for NULL. */
static GbmFilter *
bind_any(Binder *binder, const GbmPredicate *leaf, Const *argument, bool wanted)
{
	GbmComparison comparison = compare_with_list(binder, leaf, argument);

	if (!wanted && comparison.had_null)
		return filter_of_bool(false);
	if (comparison.is_empty_list)
		return filter_of_bool(!wanted);
	comparison.set->inverted = !wanted;
	return gbm_filter_set(leaf->ref, comparison.set);
}

/* An array operator as a test of one element for equality, by the elements' own comparison. */
static GbmPredicate
element_equality(const Binder *binder, const GbmPredicate *leaf)
{
	const GbmKeyType *type = gbm_scope_type(binder->scope, leaf->ref);
	GbmPredicate equality = *leaf;

	equality.strategy = BTEqualStrategyNumber;
	equality.argument_type = type->type;
	equality.compare_function = equality.sort_function = type->compare.fn_oid;
	equality.collation = type->collation;
	return equality;
}

/* The arrays that hold every element of the argument.  A NULL element equals nothing. */
static GbmFilter *
contains_all(Binder *binder, const GbmPredicate *equality, Datum argument)
{
	GbmValueList list = gbm_sorted_elements(DatumGetArrayTypeP(argument), equality->sort_function,
	                                        equality->collation);
	List *tests = NIL;

	if (list.had_null)
		return filter_of_bool(false);
	if (list.count == 0)
		return gbm_filter_not(gbm_filter_nulls(equality->ref));
	for (int i = 0; i < Min(list.count, MAX_CONTAINED_ELEMENTS); i++)
		tests = lappend(tests, bind_comparison(binder, equality, list.values[i], true));
	if (list.count > MAX_CONTAINED_ELEMENTS)
		tests = lappend(tests, gbm_filter_constant(GBM_MAYBE));
	pfree(list.values);
	return gbm_filter_join(GBM_FILTER_AND, tests);
}

/* @> and && are NULL for a NULL array. */
static GbmFilter *
bind_array_operator(Binder *binder, const GbmPredicate *leaf, Const *argument, bool wanted)
{
	GbmPredicate equality = element_equality(binder, leaf);
	GbmFilter *is_true =
		leaf->kind == GBM_PREDICATE_OVERLAPS
			? gbm_filter_set(leaf->ref, compare_with_list(binder, &equality, argument).set)
			: contains_all(binder, &equality, argument->constvalue);

	return wanted ? is_true : gbm_filter_not(either(is_true, gbm_filter_nulls(leaf->ref)));
}

/* x = ANY (array) is false only if each element, and x too unless there is none, is not NULL. */
static GbmFilter *
bind_element(Binder *binder, const GbmPredicate *leaf, Const *argument, bool wanted)
{
	GbmValueList list = {.count = argument->constisnull ? 0 : 1, .values = &argument->constvalue};
	GbmValueSet *set =
		gbm_compare_with_values(gbm_scope_type(binder->scope, leaf->ref), leaf, &list);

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
	if (leaf->bucket != NULL)
		set->bucket = gbm_labelled_bucket(leaf->bucket, set->function, BOOLOID);

	GbmFilter *values = gbm_filter_set(leaf->ref, set);

	if (gbm_function_gives(set->function, 0, true, wanted))
		return either(values, gbm_filter_nulls(leaf->ref));
	return values;
}

static GbmFilter *
bind_joined(Binder *binder, const GbmPredicate *leaf, bool wanted)
{
	const GbmJoinedColumn *column = leaf->joined;
	GbmFunction *function = gbm_function_bind(gbm_joined_scope(binder->scope, leaf->argument),
	                                          leaf->argument, binder->econtext);
	GbmLookup *passed = function != NULL ? gbm_lookup_chain(column->codes, 0) : NULL;

	if (passed == NULL)
		return gbm_filter_constant(GBM_MAYBE);
	for (uint32 code = 0; code < gbm_joined_count(column); code++)
	{
		const NullableDatum *value = &column->values[code];

		if (gbm_function_gives(function, value->value, value->isnull, wanted))
			gbm_lookup_add(passed, code, GBM_NULL_CODE);
	}
	return gbm_filter_lookup(column->key, passed);
}

/* Leaves out the arms of a CASE that a constant test rules out, as their constants may fail. */
static GbmFormula *
bind_formula(Binder *binder, const GbmFormula *formula)
{
	if (formula == NULL)
		return NULL;

	GbmFormula *bound = memcpy(palloc(sizeof(GbmFormula)), formula, sizeof(GbmFormula));

	if (formula->kind == GBM_FORMULA_CONSTANT)
		bound->expr = (Node *) gbm_evaluate_constant(formula->expr, binder->econtext);
	if (formula->kind == GBM_FORMULA_CHOICE)
	{
		bound->condition = bind_node(binder, formula->test, true);
		if (gbm_filter_is(bound->condition, GBM_YES))
			return bind_formula(binder, formula->args[0]);
		if (gbm_filter_is(bound->condition, GBM_NO))
			return bind_formula(binder, formula->args[1]);
	}
	bound->args[0] = bind_formula(binder, formula->args[0]);
	bound->args[1] = bind_formula(binder, formula->args[1]);
	return bound;
}

/* For a test that is never NULL. */
static GbmFilter *
two_valued(GbmFilter *is_true, bool wanted)
{
	return wanted ? is_true : gbm_filter_not(is_true);
}

/* A bucket is NULL when its column is.  On a far-off time it may fail, which the heap must show. */
static GbmFilter *
bind_null_test(const GbmPredicate *leaf)
{
	const GbmBucket *bucket = leaf->bucket;

	if (bucket == NULL)
		return gbm_filter_nulls(leaf->ref);

	GbmValueSet *set = gbm_value_set_create(GBM_SET_KEYS, bucket->type);

	gbm_ranges_add(&set->undecided_keys, bucket->type->min_key + 1, bucket->first_safe_key - 1);
	gbm_ranges_add(&set->undecided_keys, bucket->last_safe_key + 1, bucket->type->max_key - 1);
	return either(gbm_filter_nulls(leaf->ref), gbm_filter_set(leaf->ref, set));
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
			return bind_array_operator(binder, leaf, argument, wanted);
		case GBM_PREDICATE_DOCUMENT:
		case GBM_PREDICATE_ANY_DOCUMENT:
			return gbm_bind_containment(gbm_scope_type(binder->scope, leaf->ref), leaf, value,
			                            wanted);
		case GBM_PREDICATE_COMPARE_ANY:
			return bind_any(binder, leaf, argument, wanted);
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
			return two_valued(bind_null_test(predicate), wanted);
		case GBM_PREDICATE_FORMULA:
			return gbm_filter_formula(predicate->ref.index,
			                          bind_formula(binder, predicate->formula), wanted);
		case GBM_PREDICATE_JOINED:
			return bind_joined(binder, predicate, wanted);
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

GbmFormula *
gbm_bind_formula(const GbmScope *scope, const GbmFormula *formula, ExprContext *econtext)
{
	return bind_formula(&(Binder){scope, econtext}, formula);
}
