/*
 * row_table.c
 *	  An array of rows, chained into buckets by the hash of their keys.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "join/row_table.h"

#define FIRST_CAPACITY 64
#define MAX_ROWS (1u << 30)

static void
link_row(GbmRowTable *table, uint32 number)
{
	uint32 *bucket = &table->buckets[table->rows[number].hash & (table->capacity - 1)];

	table->rows[number].next = *bucket;
	*bucket = number;
}

static void
resize(GbmRowTable *table, uint32 capacity)
{
	if (capacity == 0)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("too many rows of a joined table have the same key"));
	table->capacity = capacity;
	table->rows = repalloc_huge(table->rows, capacity * sizeof(GbmKeyedRow));
	table->buckets = repalloc_huge(table->buckets, capacity * sizeof(uint32));
	memset(table->buckets, 0xFF, capacity * sizeof(uint32));
	for (uint32 i = 0; i < table->nrows; i++)
	{
		CHECK_FOR_INTERRUPTS();
		link_row(table, i);
	}
}

GbmRowTable *
gbm_row_table_create(GbmRowShape *shape)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "gpubitmap dimension rows",
	                                              ALLOCSET_DEFAULT_MINSIZE,
	                                              ALLOCSET_DEFAULT_INITSIZE, 64 * (Size) 1024);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GbmRowTable *table = palloc(sizeof(GbmRowTable));

	*table = (GbmRowTable){.shape = shape,
	                       .context = context,
	                       .classes = gbm_classes_create(shape->descriptor, 1, shape->ncolumns),
	                       .rows = palloc(0),
	                       .buckets = palloc(0)};
	resize(table, FIRST_CAPACITY);
	MemoryContextSwitchTo(caller);
	return table;
}

void
gbm_row_table_free(GbmRowTable *table)
{
	if (table != NULL)
		MemoryContextDelete(table->context);
}

void
gbm_row_table_add(GbmRowTable *table, Datum key, uint32 hash, const Datum *values,
                  const bool *isnull)
{
	const GbmRowShape *shape = table->shape;

	if (!table->has_repeats &&
	    gbm_row_table_find(table, GBM_SIDE_DIMENSION, key, hash, GBM_NO_ROW) != GBM_NO_ROW)
	{
		if (shape->is_unique)
			return;
		table->has_repeats = true;
	}
	if (table->nrows == table->capacity)
		resize(table, table->capacity * 2);
	if (!shape->key.typbyval)
	{
		MemoryContext caller = MemoryContextSwitchTo(table->context);

		key = datumCopy(key, false, shape->key.typlen);
		MemoryContextSwitchTo(caller);
	}
	table->rows[table->nrows] =
		(GbmKeyedRow){.key = key,
	                  .hash = hash,
	                  .class_number = gbm_classes_number(table->classes, values, isnull)};
	link_row(table, table->nrows++);
}

void
gbm_row_table_add_slot(GbmRowTable *table, TupleTableSlot *row)
{
	GbmJoinKey *key = &table->shape->key;

	slot_getallattrs(row);
	if (row->tts_isnull[0])
		return;

	Datum value = gbm_join_key_normalise(key, GBM_SIDE_DIMENSION, row->tts_values[0]);

	gbm_row_table_add(table, value, gbm_join_key_hash(key, GBM_SIDE_DIMENSION, value),
	                  &row->tts_values[1], &row->tts_isnull[1]);
}

/* One more row may double the arrays. */
bool
gbm_row_table_is_full(const GbmRowTable *table)
{
	Size growth =
		table->nrows == table->capacity ? table->nrows * (sizeof(GbmKeyedRow) + sizeof(uint32)) : 0;

	return table->context->mem_allocated + growth > get_hash_memory_limit() ||
	       table->nrows >= MAX_ROWS;
}

uint32
gbm_row_table_find(const GbmRowTable *table, GbmJoinSide side, Datum key, uint32 hash, uint32 after)
{
	uint32 number = after == GBM_NO_ROW ? table->buckets[hash & (table->capacity - 1)]
	                                    : table->rows[after].next;

	while (number != GBM_NO_ROW &&
	       (table->rows[number].hash != hash ||
	        !gbm_join_key_equals(&table->shape->key, side, key, table->rows[number].key)))
		number = table->rows[number].next;
	return number;
}

void
gbm_row_table_forget_rows(GbmRowTable *table)
{
	table->nrows = 0;
	resize(table, table->capacity);
}

GbmRowTable *
gbm_row_table_repeats(const GbmRowTable *table)
{
	GbmRowShape *only_keys = palloc(sizeof(GbmRowShape));

	*only_keys = (GbmRowShape){.key = table->shape->key, .is_unique = true};

	GbmRowTable *repeats = gbm_row_table_create(only_keys);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (uint32 i = 0; i < table->nrows; i++)
	{
		const GbmKeyedRow *row = &table->rows[i];

		CHECK_FOR_INTERRUPTS();
		if (gbm_row_table_find(table, GBM_SIDE_DIMENSION, row->key, row->hash, i) != GBM_NO_ROW)
			gbm_row_table_add(repeats, row->key, row->hash, NULL, NULL);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return repeats;
}
