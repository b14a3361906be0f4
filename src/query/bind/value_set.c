/*
 * value_set.c
 *	  Membership in a set of values, and the conversion of bounds into keys.
 *
 * Bounds are always judged by the operator family's comparison function, never by converting them
 * to the column's type.  So a bound of another type, or out of the column's range, needs no care.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "query/bind/value_set.h"

static int
compare_with_bound(GbmValueRanges *ranges, Datum value, const GbmBound *bound)
{
	return DatumGetInt32(
		FunctionCall2Coll(&ranges->compare, ranges->collation, value, bound->value));
}

bool
gbm_value_reaches(GbmValueRanges *ranges, Datum value, const GbmBound *low)
{
	return low->kind == GBM_UNBOUNDED ||
	       compare_with_bound(ranges, value, low) >= (low->kind == GBM_INCLUSIVE ? 0 : 1);
}

bool
gbm_value_exceeds(GbmValueRanges *ranges, Datum value, const GbmBound *high)
{
	return high->kind != GBM_UNBOUNDED &&
	       compare_with_bound(ranges, value, high) >= (high->kind == GBM_INCLUSIVE ? 1 : 0);
}

uint32
gbm_value_ranges_slot(GbmValueRanges *ranges, Datum value)
{
	uint32 low = 0;
	uint32 high = ranges->count;

	while (low < high)
	{
		uint32 middle = low + (high - low) / 2;

		if (gbm_value_exceeds(ranges, value, &ranges->items[middle].high))
			low = middle + 1;
		else
			high = middle;
	}
	return 2 * low +
	       (low < ranges->count && gbm_value_reaches(ranges, value, &ranges->items[low].low));
}

GbmValueSet *
gbm_value_set_create(GbmSetKind kind, const GbmKeyType *type)
{
	GbmValueSet *set = palloc0(sizeof(GbmValueSet));

	set->kind = kind;
	set->type = type;
	return set;
}

/* Where the bound probably falls among the keys.  A wrong guess only costs time. */
static uint64
guess_key(const GbmKeyType *type, Oid bound_type, const GbmBound *bound)
{
	if (bound->kind == GBM_UNBOUNDED)
		return type->min_key;
	if (bound_type == type->type)
		return gbm_key_from_datum(type, bound->value);

	int64 integer = bound_type == INT2OID   ? DatumGetInt16(bound->value)
	                : bound_type == INT4OID ? DatumGetInt32(bound->value)
	                : bound_type == INT8OID ? DatumGetInt64(bound->value)
	                                        : 0;

	return Min(Max(type->zero_key + (uint64) integer, type->min_key), type->max_key);
}

typedef bool (*BoundTest)(GbmValueRanges *ranges, Datum value, const GbmBound *bound);

/* Finds the least key that passes the test.  False if none does. */
static bool
first_key_passing(const GbmKeyType *type, GbmValueRanges *ranges, BoundTest test,
                  const GbmBound *bound, uint64 *key)
{
	uint64 low = type->min_key;
	uint64 high = type->max_key;
	uint64 guess = guess_key(type, ranges->bound_type, bound);
	uint64 guesses[] = {guess, guess - 1, guess + 1};

	if (!test(ranges, gbm_key_to_datum(type, high), bound))
		return false;
	for (size_t i = 0; low < high; i++)
	{
		uint64 probe = i < lengthof(guesses) ? guesses[i] : low + (high - low) / 2;

		if (probe < low || probe >= high)
			continue;
		if (test(ranges, gbm_key_to_datum(type, probe), bound))
			high = probe;
		else
			low = probe + 1;
	}
	*key = low;
	return true;
}

GbmValueSet *
gbm_value_set_of_ranges(const GbmKeyType *type, GbmValueRanges *ranges)
{
	if (!gbm_key_is_fixed(type))
	{
		GbmValueSet *set = gbm_value_set_create(GBM_SET_VALUES, type);

		set->values = *ranges;
		return set;
	}

	GbmValueSet *set = gbm_value_set_create(GBM_SET_KEYS, type);

	for (uint32 i = 0; i < ranges->count; i++)
	{
		uint64 first;
		uint64 end;

		CHECK_FOR_INTERRUPTS();
		if (!first_key_passing(type, ranges, gbm_value_reaches, &ranges->items[i].low, &first))
			break;
		if (!first_key_passing(type, ranges, gbm_value_exceeds, &ranges->items[i].high, &end))
			gbm_ranges_add(&set->keys, first, type->max_key);
		else if (first < end)
			gbm_ranges_add(&set->keys, first, end - 1);
	}
	return set;
}

GbmAnswer
gbm_value_set_contains(GbmValueSet *set, Datum value)
{
	bool inside;

	if (set->kind == GBM_SET_KEYS)
	{
		uint64 key = gbm_key_from_datum(set->type, value);

		if (gbm_ranges_contain(&set->undecided_keys, key))
			return GBM_MAYBE;
		inside = gbm_ranges_contain(&set->keys, key);
	}
	else if (set->kind == GBM_SET_VALUES)
		inside = gbm_slot_is_inside(gbm_value_ranges_slot(&set->values, value));
	else if (set->bucket != NULL &&
	         !gbm_bucket_key_is_safe(set->bucket, gbm_key_from_datum(set->type, value)))
		return GBM_MAYBE;
	else
		inside = gbm_function_gives(set->function, value, false, set->wanted);
	return inside != set->inverted ? GBM_YES : GBM_NO;
}
