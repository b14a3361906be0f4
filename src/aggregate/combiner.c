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

static int
compare_keys(const GbmGroupKey *a, const GbmGroupKey *b)
{
	int order = 0;

	for (int i = 0; i < a->grouping->naxes && order == 0; i++)
		order =
			ApplySortComparator(a->values[i].value, a->values[i].isnull, b->values[i].value,
		                        b->values[i].isnull, (SortSupport) &a->grouping->orders[i]->sort);
	return order;
}

typedef GbmGroup *GroupPointer;

#define ST_SORT sort_groups
#define ST_ELEMENT_TYPE GroupPointer
#define ST_COMPARE(a, b) compare_keys(&(*(a))->key, &(*(b))->key)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

void
gbm_combiner_init(GbmCombiner *combiner, int nstates)
{
	combiner->context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap combiner", ALLOCSET_DEFAULT_MINSIZE,
	                          ALLOCSET_DEFAULT_INITSIZE, 64 * (Size) 1024);
	combiner->nstates = nstates;
	combiner->table = NULL;
	combiner->first = NULL;
}

static void
link_group(GbmCombiner *combiner, GbmGroup *group)
{
	group->next = NULL;
	*combiner->end = group;
	combiner->end = &group->next;
}

GbmGroup *
gbm_combiner_find(GbmCombiner *combiner, const GbmGroupKey *key)
{
	bool found;

	if (combiner->table == NULL)
	{
		combiner->table = group_table_create(combiner->context, 32, NULL);
		combiner->end = &combiner->first;
	}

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
	link_group(combiner, group);
	return group;
}

void
gbm_combiner_sort(GbmCombiner *combiner)
{
	if (combiner->first == NULL)
		return;

	GbmGroup **groups =
		MemoryContextAllocHuge(combiner->context, combiner->table->members * sizeof(GroupPointer));
	size_t count = 0;

	for (GbmGroup *group = combiner->first; group != NULL; group = group->next)
		groups[count++] = group;
	sort_groups(groups, count);
	combiner->end = &combiner->first;
	for (size_t i = 0; i < count; i++)
		link_group(combiner, groups[i]);
}

void
gbm_combiner_drain(GbmCombiner *combiner, void (*callback)(const GbmGroup *group, void *argument),
                   void *argument)
{
	for (const GbmGroup *group = combiner->first; group != NULL && callback != NULL;
	     group = group->next)
	{
		CHECK_FOR_INTERRUPTS();
		callback(group, argument);
	}
	combiner->table = NULL;
	combiner->first = NULL;
	MemoryContextReset(combiner->context);
}
