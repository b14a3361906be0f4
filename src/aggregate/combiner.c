/*
 * combiner.c
 *	  The hash table of groups.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "aggregate/combiner.h"

typedef struct Entry
{
	const GbmGroupKey *key; /* the start of a GbmGroup */
	uint32 hash;
	char status;
} Entry;

static uint32
hash_key(const GbmGroupKey *key)
{
	uint32 hash =
		(uint32) (key->grouping->set * (GBM_MAX_ACCUMULATORS + 1) + key->grouping->distinct);

	for (int i = 0; i < key->grouping->naxes; i++)
	{
		const GbmOrder *order = key->grouping->orders[i];
		Datum value = key->values[i].isnull ? 0 : key->values[i].value;
		uint32 part = key->values[i].isnull || order->typbyval
		                  ? (uint32) (value ^ ((uint64) value >> 32))
		                  : datum_image_hash(value, false, order->typlen);

		hash = hash_combine(hash, murmurhash32(part));
	}
	return murmurhash32(hash);
}

static bool
keys_are_equal(const GbmGroupKey *a, const GbmGroupKey *b)
{
	if (a->grouping != b->grouping)
		return false;
	for (int i = 0; i < a->grouping->naxes; i++)
	{
		const GbmOrder *order = a->grouping->orders[i];
		NullableDatum x = a->values[i];
		NullableDatum y = b->values[i];

		if (x.isnull != y.isnull)
			return false;
		if (!x.isnull && x.value != y.value &&
		    (order->typbyval || !datum_image_eq(x.value, y.value, false, order->typlen)))
			return false;
	}
	return true;
}

#define SH_PREFIX group_table
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE const GbmGroupKey *
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_key(key)
#define SH_EQUAL(table, a, b) keys_are_equal(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) ((entry)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

void
gbm_combiner_init(GbmCombiner *combiner, int nstates)
{
	combiner->context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap combiner", ALLOCSET_DEFAULT_MINSIZE,
	                          ALLOCSET_DEFAULT_INITSIZE, 64 * (Size) 1024);
	combiner->nstates = nstates;
	combiner->table = NULL;
}

GbmGroup *
gbm_combiner_find(GbmCombiner *combiner, const GbmGroupKey *key)
{
	bool found;

	if (combiner->table == NULL)
		combiner->table = group_table_create(combiner->context, 32, NULL);

	Entry *entry = group_table_insert(combiner->table, key, &found);

	if (found)
		return (GbmGroup *) entry->key;

	int nstates = key->grouping->distinct < 0 ? combiner->nstates : 0;
	GbmGroup *group =
		MemoryContextAllocZero(combiner->context, gbm_group_bytes(key->grouping->naxes, nstates));

	group->key = (GbmGroupKey){key->grouping, (NullableDatum *) &group->states[nstates]};
	for (int i = 0; i < key->grouping->naxes; i++)
	{
		NullableDatum *value = &group->key.values[i];

		*value = key->values[i];
		if (!value->isnull)
			value->value =
				gbm_order_copy(key->grouping->orders[i], value->value, combiner->context);
	}
	entry->key = &group->key;
	return group;
}

void
gbm_combiner_drain(GbmCombiner *combiner, void (*callback)(const GbmGroup *group, void *argument),
                   void *argument)
{
	if (combiner->table != NULL && callback != NULL)
	{
		group_table_iterator iterator;
		const Entry *entry;

		group_table_start_iterate(combiner->table, &iterator);
		while ((entry = group_table_iterate(combiner->table, &iterator)) != NULL)
		{
			CHECK_FOR_INTERRUPTS();
			callback((const GbmGroup *) entry->key, argument);
		}
	}
	combiner->table = NULL;
	MemoryContextReset(combiner->context);
}
