/*
 * group_row.c
 *	  The layout of a group's row.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"

#include "compat.h"
#include "aggregate/group_row.h"

#define MAX_SORT_COLUMNS (1 + GBM_MAX_KEYS + GBM_MAX_ACCUMULATORS)

/* All of a state but its value */
#define NUMBERS_BYTES offsetof(GbmState, value)

/* The numbers of all states share one bytea, since a row can have only so many columns. */
static int
numbers_place(const GbmAggregation *aggregation)
{
	return GBM_ROW_COLUMN(aggregation->nkeys + aggregation->naccumulators);
}

static int
count_place(const GbmAggregation *aggregation)
{
	return numbers_place(aggregation) + 1;
}

static const GbmSortedInput *
column_input(const GbmAggregation *aggregation, int column)
{
	return column < aggregation->nkeys
	           ? &aggregation->keys[column]
	           : &aggregation->accumulators[column - aggregation->nkeys].argument;
}

static bool
holds_sum(const GbmAggregation *aggregation, int column)
{
	if (column < aggregation->nkeys)
		return false;

	const GbmAccumulator *accumulator = &aggregation->accumulators[column - aggregation->nkeys];

	return !gbm_asks(accumulator, GBM_ASKS_AXIS) && !gbm_type_of(accumulator)->keeps_first;
}

TupleDesc
gbm_group_row_descriptor(const GbmAggregation *aggregation)
{
	int last = numbers_place(aggregation);
	TupleDesc descriptor = CreateTemplateTupleDesc(count_place(aggregation) + 1);

	TupleDescInitBuiltinEntry(descriptor, GBM_ROW_SET + 1, "", INT4OID, -1, 0);
	for (int column = 0; GBM_ROW_COLUMN(column) <= last; column++)
	{
		bool is_bytes = GBM_ROW_COLUMN(column) == last || holds_sum(aggregation, column);

		TupleDescInitEntry(descriptor, (AttrNumber) (GBM_ROW_COLUMN(column) + 1), NULL,
		                   is_bytes ? BYTEAOID : column_input(aggregation, column)->type, -1, 0);
	}
	TupleDescInitBuiltinEntry(descriptor, (AttrNumber) (count_place(aggregation) + 1), "", INT8OID,
	                          -1, 0);
	return descriptor;
}

Tuplesortstate *
gbm_group_row_sort(const GbmAggregation *aggregation, TupleDesc descriptor, int memory_kb,
                   bool may_rewind)
{
	AttrNumber attnos[MAX_SORT_COLUMNS] = {GBM_ROW_SET + 1};
	Oid operators[MAX_SORT_COLUMNS] = {Int4LessOperator};
	Oid collations[MAX_SORT_COLUMNS] = {InvalidOid};
	bool nulls_first[MAX_SORT_COLUMNS] = {false};
	int count = 1;

	for (int column = 0; column < aggregation->nkeys + aggregation->naccumulators; column++)
	{
		if (column >= aggregation->nkeys &&
		    !gbm_asks(&aggregation->accumulators[column - aggregation->nkeys], GBM_ASKS_AXIS))
			continue;
		attnos[count] = (AttrNumber) (GBM_ROW_COLUMN(column) + 1);
		operators[count] = column_input(aggregation, column)->sort_operator;
		collations[count++] = column_input(aggregation, column)->collation;
	}

	/* The first column is compared much faster than the others, so it should not be a constant. */
	int first = aggregation->nsets == 1 && count > 1 ? 1 : 0;

	return tuplesort_begin_heap(descriptor, count - first, attnos + first, operators + first,
	                            collations + first, nulls_first, memory_kb, NULL,
	                            may_rewind ? TUPLESORT_RANDOMACCESS : TUPLESORT_NONE);
}

static void
put(TupleTableSlot *slot, int place, Datum value, bool isnull)
{
	slot->tts_values[place] = value;
	slot->tts_isnull[place] = isnull;
}

bytea *
gbm_group_row_buffer(const GbmAggregation *aggregation)
{
	Size nbytes = VARHDRSZ + aggregation->naccumulators * NUMBERS_BYTES;
	bytea *numbers = palloc(nbytes);

	SET_VARSIZE(numbers, nbytes);
	return numbers;
}

static void
put_states(const GbmAggregation *aggregation, const GbmState *states, bytea *numbers,
           TupleTableSlot *slot)
{
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		bool keeps_first = gbm_type_of(&aggregation->accumulators[i])->keeps_first;

		put(slot, GBM_ROW_COLUMN(aggregation->nkeys + i), states[i].value,
		    keeps_first ? states[i].count == 0 : states[i].value == 0);
		memcpy(VARDATA(numbers) + i * NUMBERS_BYTES, &states[i], NUMBERS_BYTES);
	}
	put(slot, numbers_place(aggregation), PointerGetDatum(numbers), false);
}

void
gbm_group_row_store(const GbmAggregation *aggregation, const GbmGroup *group, bytea *numbers,
                    TupleTableSlot *slot)
{
	const GbmGrouping *grouping = group->key.grouping;

	ExecClearTuple(slot);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));
	put(slot, GBM_ROW_SET, Int32GetDatum(grouping->set), false);
	for (int i = 0; i < grouping->naxes; i++)
		put(slot, GBM_ROW_COLUMN(grouping->columns[i]), group->key.values[i].value,
		    group->key.values[i].isnull);

	if (grouping->distinct >= 0)
		put(slot, count_place(aggregation), Int64GetDatum(group->nrows), false);
	else if (aggregation->naccumulators > 0)
		put_states(aggregation, group->states, numbers, slot);
	ExecStoreVirtualTuple(slot);
}

GbmState
gbm_group_row_state(const GbmAggregation *aggregation, const TupleTableSlot *slot, int accumulator)
{
	int column = aggregation->nkeys + accumulator;
	GbmState state = {0};

	if (slot->tts_isnull[numbers_place(aggregation)])
		return state;

	const char *numbers =
		VARDATA_ANY(DatumGetPointer(slot->tts_values[numbers_place(aggregation)]));

	memcpy(&state, numbers + accumulator * NUMBERS_BYTES, NUMBERS_BYTES);
	if (slot->tts_isnull[GBM_ROW_COLUMN(column)])
		return state;

	/* A row does not align a varlena as its struct needs. */
	state.value = slot->tts_values[GBM_ROW_COLUMN(column)];
	if (holds_sum(aggregation, column))
		state.value = PointerGetDatum(PG_DETOAST_DATUM_COPY(state.value));
	return state;
}

int64
gbm_group_row_count(const GbmAggregation *aggregation, const TupleTableSlot *slot)
{
	return DatumGetInt64(slot->tts_values[count_place(aggregation)]);
}
