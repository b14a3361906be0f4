/*
 * labels.c
 *	  A hash table of values, by their type's own hash function and order.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "aggregate/accumulator.h"
#include "aggregate/labels.h"

struct GbmLabels
{
	MemoryContext context;
	FmgrInfo hash;
	GbmOrder order;
	struct label_table_hash *table;
	List *values; /* of Datum, by label */
	bool hide_spellings;
};

typedef struct Entry
{
	Datum value;
	uint32 hash;
	uint32 label;
	char status;
} Entry;

static uint32
hash_value(GbmLabels *labels, Datum value)
{
	return murmurhash32(
		DatumGetUInt32(FunctionCall1Coll(&labels->hash, labels->order.sort.ssup_collation, value)));
}

static bool
are_equal(GbmLabels *labels, Datum a, Datum b)
{
	if (datum_image_eq(a, b, labels->order.typbyval, labels->order.typlen))
		return true;
	if (ApplySortComparator(a, false, b, false, &labels->order.sort) != 0)
		return false;
	labels->hide_spellings = true;
	return true;
}

#define SH_PREFIX label_table
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE Datum
#define SH_KEY value
#define SH_HASH_KEY(table, key) hash_value((table)->private_data, key)
#define SH_EQUAL(table, a, b) are_equal((table)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

Oid
gbm_label_hash_function(const GbmSortedInput *input)
{
	Oid equality = get_equality_op_for_ordering_op(input->sort_operator, NULL);
	Oid function = InvalidOid;

	if (OidIsValid(equality) && op_hashjoinable(equality, input->type))
		get_op_hash_functions(equality, &function, NULL);
	return function;
}

GbmLabels *
gbm_labels_create(const GbmSortedInput *input)
{
	GbmLabels *labels = palloc0(sizeof(GbmLabels));

	labels->context = CurrentMemoryContext;
	fmgr_info(gbm_label_hash_function(input), &labels->hash);
	gbm_order_init(&labels->order, input);
	labels->table = label_table_create(CurrentMemoryContext, 64, labels);
	return labels;
}

uint32
gbm_label_of(GbmLabels *labels, Datum value)
{
	bool found;
	Entry *entry = label_table_insert(labels->table, value, &found);

	if (found)
		return entry->label;

	MemoryContext caller = MemoryContextSwitchTo(labels->context);

	entry->value = gbm_order_copy(&labels->order, value, labels->context);
	entry->label = list_length(labels->values);
	labels->values = lappend(labels->values, DatumGetPointer(entry->value));
	MemoryContextSwitchTo(caller);
	return entry->label;
}

uint32
gbm_label_count(const GbmLabels *labels)
{
	return list_length(labels->values);
}

Datum
gbm_label_value(const GbmLabels *labels, uint32 label)
{
	return PointerGetDatum(list_nth(labels->values, (int) label));
}

bool
gbm_labels_hide_spellings(const GbmLabels *labels)
{
	return labels->hide_spellings;
}
