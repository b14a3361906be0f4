/*
 * classes.c
 *	  Gives each distinct combination of values a number, by a hash table over an array of them.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "join/classes.h"

#define FIRST_CAPACITY 16

typedef struct Entry
{
	uint32 number;
	uint32 hash;
	char status;
} Entry;

static NullableDatum *
values_of(const GbmClasses *classes, uint32 number)
{
	return &classes->values[(Size) number * classes->ncolumns];
}

static Form_pg_attribute
attribute_of(const GbmClasses *classes, int column)
{
	return TupleDescAttr(classes->descriptor, classes->first_attribute + column);
}

/* A Datum may hold anything beyond the width of its type. */
static uint64
bits_of(Datum value, int16 typlen)
{
	return (uint64) value << (64 - typlen * BITS_PER_BYTE) >> (64 - typlen * BITS_PER_BYTE);
}

static uint32
hash_class(const GbmClasses *classes, uint32 number)
{
	const NullableDatum *values = values_of(classes, number);
	uint32 hash = 0;

	for (int i = 0; i < classes->ncolumns; i++)
	{
		Form_pg_attribute attribute = attribute_of(classes, i);
		uint64 bits = values[i].isnull ? 0
		              : attribute->attbyval
		                  ? bits_of(values[i].value, attribute->attlen)
		                  : datum_image_hash(values[i].value, false, attribute->attlen);

		hash = hash_combine(hash, murmurhash32((uint32) bits ^ murmurhash32(bits >> 32)));
	}
	return murmurhash32(hash);
}

static bool
classes_are_equal(const GbmClasses *classes, uint32 first, uint32 second)
{
	const NullableDatum *a = values_of(classes, first);
	const NullableDatum *b = values_of(classes, second);

	for (int i = 0; i < classes->ncolumns; i++)
	{
		Form_pg_attribute attribute = attribute_of(classes, i);

		if (a[i].isnull != b[i].isnull)
			return false;
		if (!a[i].isnull &&
		    (attribute->attbyval
		         ? bits_of(a[i].value ^ b[i].value, attribute->attlen) != 0
		         : !datum_image_eq(a[i].value, b[i].value, false, attribute->attlen)))
			return false;
	}
	return true;
}

#define SH_PREFIX class_table
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE uint32
#define SH_KEY number
#define SH_HASH_KEY(table, key) hash_class((table)->private_data, key)
#define SH_EQUAL(table, a, b) classes_are_equal((table)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) ((entry)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

GbmClasses *
gbm_classes_create(TupleDesc descriptor, int first_attribute, int ncolumns)
{
	GbmClasses *classes = palloc(sizeof(GbmClasses));

	*classes = (GbmClasses){.ncolumns = ncolumns,
	                        .values = palloc(sizeof(NullableDatum) * FIRST_CAPACITY * ncolumns),
	                        .context = CurrentMemoryContext,
	                        .descriptor = descriptor,
	                        .first_attribute = first_attribute,
	                        .capacity = FIRST_CAPACITY};
	classes->table = class_table_create(CurrentMemoryContext, FIRST_CAPACITY, classes);
	return classes;
}

/* The values to look for stand after the last class, so the array moves only when one is added. */
static uint32
number_next(GbmClasses *classes)
{
	bool found;
	uint32 number = class_table_insert(classes->table, classes->count, &found)->number;

	if (found)
		return number;

	NullableDatum *values = values_of(classes, number);
	MemoryContext caller = MemoryContextSwitchTo(classes->context);

	for (int i = 0; i < classes->ncolumns; i++)
	{
		Form_pg_attribute attribute = attribute_of(classes, i);

		if (!values[i].isnull)
			values[i].value = datumCopy(values[i].value, attribute->attbyval, attribute->attlen);
	}
	MemoryContextSwitchTo(caller);
	if (++classes->count == classes->capacity)
	{
		classes->capacity += classes->capacity / 2;
		classes->values = repalloc_huge(classes->values, sizeof(NullableDatum) * classes->capacity *
		                                                     classes->ncolumns);
	}
	return number;
}

uint32
gbm_classes_number(GbmClasses *classes, const Datum *values, const bool *isnull)
{
	NullableDatum *next = values_of(classes, classes->count);

	if (classes->ncolumns == 0)
		return 0;
	for (int i = 0; i < classes->ncolumns; i++)
		next[i] = (NullableDatum){values[i], isnull[i]};

	/* Neighbouring rows often agree, as the days of a year do. */
	if (classes->count == 0 || !classes_are_equal(classes, classes->latest, classes->count))
		classes->latest = number_next(classes);
	return classes->latest;
}

uint32
gbm_classes_number_nulls(GbmClasses *classes)
{
	for (int i = 0; i < classes->ncolumns; i++)
		values_of(classes, classes->count)[i] = (NullableDatum){.isnull = true};
	return number_next(classes);
}

void
gbm_classes_get(const GbmClasses *classes, uint32 number, Datum *values, bool *isnull)
{
	for (int i = 0; i < classes->ncolumns; i++)
	{
		values[i] = values_of(classes, number)[i].value;
		isnull[i] = values_of(classes, number)[i].isnull;
	}
}
