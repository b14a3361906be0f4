/*
 * containment.c
 *	  Turns a pattern, the right side of @>, into a filter.
 *
 * A document that contains a pattern has each of its scalars' properties, and for each of its empty
 * containers a property that starts with that one's.  The converse holds too, unless a property was
 * cut off, or the pattern wants two properties in the same element of an array.
 */
#include "postgres.h"

#include "compat.h"

#include "query/bind/containment.h"
#include "segment/document.h"
#include "utils/array.h"

typedef struct Binder
{
	const GbmKeyType *type;
	GbmColumnRef ref;
	int nspare_tests;
	bool is_exact; /* so far, every row that passes the tests contains the pattern */
} Binder;

static bytea *
copy_property(const bytea *property)
{
	return memcpy(palloc(VARSIZE(property)), property, VARSIZE(property));
}

static GbmValueRange
range_of_one(bytea *property)
{
	GbmBound bound = {GBM_INCLUSIVE, PointerGetDatum(property)};

	return (GbmValueRange){bound, bound};
}

/* The prefix is a whole property, so it ends with a letter, which has a successor. */
static GbmValueRange
range_of_prefix(const bytea *prefix)
{
	bytea *end = copy_property(prefix);

	((char *) end)[VARSIZE(end) - 1]++;
	return (GbmValueRange){{GBM_INCLUSIVE, PointerGetDatum(copy_property(prefix))},
	                       {GBM_EXCLUSIVE, PointerGetDatum(end)}};
}

/* The property that a lone scalar would have as an element of an array. */
static bytea *
as_element(const bytea *property)
{
	size_t nbytes = Min(VARSIZE(property) - VARHDRSZ + 1, GBM_MAX_PROPERTY_BYTES);
	bytea *element = palloc(VARHDRSZ + nbytes);

	SET_VARSIZE(element, VARHDRSZ + nbytes);
	VARDATA(element)[0] = GBM_INTO_ARRAY;
	memcpy(VARDATA(element) + 1, VARDATA(property), nbytes - 1);
	return element;
}

static bool
is_whole(const bytea *property)
{
	return VARSIZE(property) - VARHDRSZ < GBM_MAX_PROPERTY_BYTES;
}

/* A pattern that is a lone scalar is also contained in an array that has it. */
static GbmFilter *
test_property(Binder *binder, const bytea *property, bool is_container, bool is_lone_scalar)
{
	GbmValueRanges ranges = {.items = palloc(2 * sizeof(GbmValueRange)),
	                         .bound_type = binder->type->type};

	fmgr_info(binder->type->compare.fn_oid, &ranges.compare);
	if (is_lone_scalar)
	{
		bytea *element = as_element(property);

		/* It sorts before the letter of any scalar. */
		ranges.items[ranges.count++] = range_of_one(element);
		binder->is_exact &= is_whole(element);
	}
	ranges.items[ranges.count++] = is_container && is_whole(property)
	                                   ? range_of_prefix(property)
	                                   : range_of_one(copy_property(property));
	binder->is_exact &= is_whole(property);
	return gbm_filter_set(binder->ref, gbm_value_set_of_ranges(binder->type, &ranges));
}

static GbmFilter *
contains(Binder *binder, Datum argument)
{
	Jsonb *pattern = DatumGetJsonbP(argument);
	GbmProperties properties;
	const bytea *property;
	List *tests = NIL;

	gbm_properties_begin(&properties, PointerGetDatum(pattern));
	while ((property = gbm_properties_next(&properties)) != NULL && binder->nspare_tests > 0)
	{
		binder->nspare_tests--;
		tests = lappend(tests, test_property(binder, property, properties.is_container,
		                                     JB_ROOT_IS_SCALAR(pattern)));
	}
	binder->is_exact &= property == NULL && !properties.shares_element;
	return gbm_filter_join(GBM_FILTER_AND, tests);
}

/* ANY is never false of a list with a NULL. */
static GbmFilter *
contains_any(Binder *binder, ArrayType *patterns, bool *can_be_false)
{
	ArrayIterator iterator = array_create_iterator(patterns, 0, NULL);
	List *tests = NIL;
	Datum pattern;
	bool isnull;

	*can_be_false = !array_contains_nulls(patterns);
	while (array_iterate(iterator, &pattern, &isnull))
	{
		if (isnull)
			continue;
		if (binder->nspare_tests == 0)
			return gbm_filter_constant(GBM_MAYBE);
		tests = lappend(tests, contains(binder, pattern));
	}
	return gbm_filter_join(GBM_FILTER_OR, tests);
}

GbmFilter *
gbm_bind_containment(const GbmKeyType *type, const GbmPredicate *leaf, Datum argument, bool wanted)
{
	Binder binder = {type, leaf->ref, leaf->max_tests, true};
	bool can_be_false = true;
	GbmFilter *is_true = leaf->kind == GBM_PREDICATE_DOCUMENT
	                         ? contains(&binder, argument)
	                         : contains_any(&binder, DatumGetArrayTypeP(argument), &can_be_false);

	if (!binder.is_exact)
		is_true =
			gbm_filter_join(GBM_FILTER_AND, list_make2(is_true, gbm_filter_constant(GBM_MAYBE)));
	if (wanted)
		return is_true;
	if (!can_be_false)
		return gbm_filter_constant(GBM_NO);

	/* Only ANY of an empty list is false of a NULL document. */
	if (gbm_filter_is(is_true, GBM_NO))
		return gbm_filter_constant(GBM_YES);
	return gbm_filter_not(
		gbm_filter_join(GBM_FILTER_OR, list_make2(is_true, gbm_filter_nulls(leaf->ref))));
}
