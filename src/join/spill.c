/*
 * spill.c
 *	  Sorts a dimension's rows, and reads them back into a table chunk by chunk.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "join/spill.h"

/* The attributes of a sorted row.  Its key is normalised. */
#define HASH 0
#define KEY 1
#define FIRST_COLUMN 2

struct GbmSpill
{
	GbmRowShape *shape;
	MemoryContext context;
	MemoryContext row_context;
	Tuplesortstate *sort;
	bool is_sorted;
	TupleTableSlot *written;
	TupleTableSlot *next; /* the first row after the chunk; empty at the end */
	GbmRowTable *chunk;
};

TupleDesc
gbm_hashed_descriptor(TupleDesc descriptor, int nattributes)
{
	TupleDesc hashed = CreateTemplateTupleDesc(nattributes + 1);

	TupleDescInitEntry(hashed, 1, NULL, INT4OID, -1, 0);
	for (int i = 1; i <= nattributes; i++)
		TupleDescCopyEntry(hashed, (AttrNumber) (i + 1), descriptor, (AttrNumber) i);
	return hashed;
}

Tuplesortstate *
gbm_sort_by_hash(TupleDesc descriptor, int options)
{
	return tuplesort_begin_heap(descriptor, 1, &(AttrNumber){1}, &(Oid){Int4LessOperator},
	                            &(Oid){InvalidOid}, &(bool){false}, work_mem, NULL, options);
}

/* The columns are in the slot already. */
static void
put_row(GbmSpill *spill, Datum key, uint32 hash)
{
	TupleTableSlot *row = spill->written;

	row->tts_values[HASH] = UInt32GetDatum(hash);
	row->tts_values[KEY] = key;
	row->tts_isnull[HASH] = row->tts_isnull[KEY] = false;
	tuplesort_puttupleslot(spill->sort, ExecStoreVirtualTuple(row));
	ExecClearTuple(row);
}

GbmSpill *
gbm_spill_begin(GbmRowTable *table)
{
	GbmRowShape *shape = table->shape;
	TupleDesc descriptor = gbm_hashed_descriptor(shape->descriptor, 1 + shape->ncolumns);
	GbmSpill *spill = palloc(sizeof(GbmSpill));

	if (shape->key.is_integer)
		TupleDescInitEntry(descriptor, KEY + 1, NULL, INT8OID, -1, 0);
	*spill = (GbmSpill){.shape = shape,
	                    .context = CurrentMemoryContext,
	                    .sort = gbm_sort_by_hash(descriptor, TUPLESORT_RANDOMACCESS),
	                    .written = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual),
	                    .next = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple)};
	spill->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap row", ALLOCSET_DEFAULT_SIZES);
	for (uint32 i = 0; i < table->nrows; i++)
	{
		CHECK_FOR_INTERRUPTS();
		gbm_classes_get(table->classes, table->rows[i].class_number,
		                &spill->written->tts_values[FIRST_COLUMN],
		                &spill->written->tts_isnull[FIRST_COLUMN]);
		put_row(spill, table->rows[i].key, table->rows[i].hash);
	}
	gbm_row_table_free(table);
	return spill;
}

void
gbm_spill_add_slot(GbmSpill *spill, TupleTableSlot *row)
{
	GbmJoinKey *key = &spill->shape->key;

	slot_getallattrs(row);
	if (row->tts_isnull[0])
		return;
	for (int i = 0; i < spill->shape->ncolumns; i++)
	{
		spill->written->tts_values[FIRST_COLUMN + i] = row->tts_values[1 + i];
		spill->written->tts_isnull[FIRST_COLUMN + i] = row->tts_isnull[1 + i];
	}

	Datum value = gbm_join_key_normalise(key, GBM_SIDE_DIMENSION, row->tts_values[0]);

	put_row(spill, value, gbm_join_key_hash(key, GBM_SIDE_DIMENSION, value));
}

static void
advance(GbmSpill *spill)
{
	CHECK_FOR_INTERRUPTS();
	if (tuplesort_gettupleslot(spill->sort, true, false, spill->next, NULL))
		slot_getallattrs(spill->next);
}

static bool
next_hash_is_below(const GbmSpill *spill, uint32 end)
{
	return !TupIsNull(spill->next) && DatumGetUInt32(spill->next->tts_values[HASH]) < end;
}

void
gbm_spill_rewind(GbmSpill *spill)
{
	if (spill->is_sorted)
		tuplesort_rescan(spill->sort);
	else
		tuplesort_performsort(spill->sort);
	spill->is_sorted = true;
	gbm_row_table_free(spill->chunk);
	spill->chunk = NULL;
	advance(spill);
}

/* As in PostgreSQL's hash join, the rows of a single hash are held even if they do not fit. */
const GbmRowTable *
gbm_spill_reach(GbmSpill *spill, uint32 hash)
{
	if (spill->chunk != NULL && !next_hash_is_below(spill, hash + 1))
		return spill->chunk;
	while (next_hash_is_below(spill, hash))
		advance(spill);

	MemoryContext caller = MemoryContextSwitchTo(spill->context);
	TupleTableSlot *row = spill->next;

	gbm_row_table_free(spill->chunk);
	spill->chunk = gbm_row_table_create(spill->shape);
	MemoryContextSwitchTo(spill->row_context);
	while (!TupIsNull(row) &&
	       (!gbm_row_table_is_full(spill->chunk) || next_hash_is_below(spill, hash + 1)))
	{
		hash = DatumGetUInt32(row->tts_values[HASH]);
		gbm_row_table_add(spill->chunk, row->tts_values[KEY], hash, &row->tts_values[FIRST_COLUMN],
		                  &row->tts_isnull[FIRST_COLUMN]);
		MemoryContextReset(spill->row_context);
		advance(spill);
	}
	MemoryContextSwitchTo(caller);
	return spill->chunk;
}

void
gbm_spill_end(GbmSpill *spill)
{
	ExecClearTuple(spill->next);
	tuplesort_end(spill->sort);
}
