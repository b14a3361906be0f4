/*
 * key_list.c
 *	  Converts a list's values to keys, and sorts those by their digits.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/tupmacs.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"

#include "query/bind/key_list.h"

#define DIGIT_BITS 10
#define NDIGITS (1 << DIGIT_BITS)

/* A shorter list is sorted sooner by comparisons than its digits are counted. */
#define MIN_VALUES 32

/* The bytes of the list's integers, if the function compares two sizes of integer; else 0. */
static int
other_integer_bytes(Oid compare_function)
{
	switch (compare_function)
	{
		case F_BTINT42CMP:
		case F_BTINT82CMP:
			return sizeof(int16);
		case F_BTINT24CMP:
		case F_BTINT84CMP:
			return sizeof(int32);
		case F_BTINT28CMP:
		case F_BTINT48CMP:
			return sizeof(int64);
		default:
			return 0;
	}
}

/*
 * Leaves out NULLs, and integers that are too large for the column.  Returns how many keys there
 * are.  An array stores the other values one after another, and these types need no padding.
 */
static uint32
read_keys(const GbmKeyType *type, ArrayType *array, int other_bytes, uint32 nvalues, uint64 *keys)
{
	int nbytes = other_bytes > 0 ? other_bytes : type->typlen;
	const bits8 *present = ARR_NULLBITMAP(array);
	const char *next = ARR_DATA_PTR(array);
	uint32 nkeys = 0;

	for (uint32 i = 0; i < nvalues; i++)
	{
		if (present != NULL && att_isnull((int) i, present))
			continue;

		Datum value = fetch_att(next, true, nbytes);
		uint64 key = other_bytes > 0 ? type->zero_key + (uint64) DatumGetInt64(value)
		                             : gbm_key_from_datum(type, value);

		next += nbytes;
		if (key >= type->min_key && key <= type->max_key)
			keys[nkeys++] = key;
	}
	return nkeys;
}

/* Passes only over the digits in which the keys differ.  Returns one of the two arrays. */
static uint64 *
sort_keys(uint64 *keys, uint64 *spare, uint32 count)
{
	uint64 least = PG_UINT64_MAX;
	uint64 greatest = 0;

	for (uint32 i = 0; i < count; i++)
	{
		least = Min(least, keys[i]);
		greatest = Max(greatest, keys[i]);
	}
	for (int shift = 0; count > 0 && shift < 64 && (greatest - least) >> shift != 0;
	     shift += DIGIT_BITS)
	{
		uint32 starts[NDIGITS + 1] = {0};
		uint64 *sorted = spare;

		CHECK_FOR_INTERRUPTS();
		for (uint32 i = 0; i < count; i++)
			starts[((keys[i] - least) >> shift) % NDIGITS + 1]++;
		for (int digit = 1; digit < NDIGITS; digit++)
			starts[digit] += starts[digit - 1];
		for (uint32 i = 0; i < count; i++)
			sorted[starts[((keys[i] - least) >> shift) % NDIGITS]++] = keys[i];
		spare = keys;
		keys = sorted;
	}
	return keys;
}

GbmValueSet *
gbm_keys_of_list(const GbmKeyType *type, const GbmPredicate *leaf, ArrayType *array)
{
	int other_bytes = other_integer_bytes(leaf->compare_function);

	if (type->kind != GBM_KEY_INTEGER || leaf->strategy != BTEqualStrategyNumber ||
	    leaf->bucket != NULL || !type->typbyval ||
	    (other_bytes > 0 ? type->zero_key == 0 : leaf->compare_function != type->compare.fn_oid))
		return NULL;

	uint32 nvalues = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	if (nvalues < MIN_VALUES)
		return NULL;

	uint64 *room = palloc_extended(2 * sizeof(uint64) * nvalues, MCXT_ALLOC_HUGE);
	uint32 nkeys = read_keys(type, array, other_bytes, nvalues, room);
	const uint64 *keys = sort_keys(room, room + nvalues, nkeys);
	GbmValueSet *set = gbm_value_set_create(GBM_SET_KEYS, type);

	for (uint32 i = 0; i < nkeys; i++)
		gbm_ranges_add(&set->keys, keys[i], keys[i]);
	pfree(room);
	return set;
}
