/*
 * group_row.c
 *	  The layout of a group's row.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"

#include "aggregate/group_row.h"

/* Each state takes three bigints: its count, and the halves of its sum. */
#define NUMBERS_PER_STATE 3
#define MAX_SORT_COLUMNS (1 + GBM_MAX_KEYS + GBM_MAX_ACCUMULATORS)

static int
first_number(const GbmAggregation *aggregation, int accumulator)
{
	return GBM_ROW_COLUMN(aggregation->nkeys + aggregation->naccumulators) +
	       NUMBERS_PER_STATE * accumulator;
}

static const GbmSortedInput *
column_input(const GbmAggregation *aggregation, int column)
{
	return column < aggregation->nkeys
	           ? &aggregation->keys[column]
	           : &aggregation->accumulators[column - aggregation->nkeys].argument;
}

TupleDesc
gbm_group_row_descriptor(const GbmAggregation *aggregation)
{
	int nattributes = first_number(aggregation, aggregation->naccumulators);
	TupleDesc descriptor = CreateTemplateTupleDesc(nattributes);

	for (int place = 0; place < nattributes; place++)
	{
		bool is_column = place != GBM_ROW_SET && place < first_number(aggregation, 0);
		Oid type =
			is_column ? column_input(aggregation, place - GBM_ROW_COLUMN(0))->type : InvalidOid;
		AttrNumber attno = (AttrNumber) (place + 1);

		if (OidIsValid(type))
			TupleDescInitEntry(descriptor, attno, NULL, type, -1, 0);
		else
			TupleDescInitBuiltinEntry(descriptor, attno, "",
			                          place == GBM_ROW_SET ? INT4OID : INT8OID, -1, 0);
	}
	return descriptor;
}

Tuplesortstate *
gbm_group_row_sort(const GbmAggregation *aggregation, TupleDesc descriptor, int memory_kb)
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
	                            collations + first, nulls_first, memory_kb, NULL, TUPLESORT_NONE);
}

static void
put(TupleTableSlot *slot, int place, Datum value, bool isnull)
{
	slot->tts_values[place] = value;
	slot->tts_isnull[place] = isnull;
}

void
gbm_group_row_store(const GbmAggregation *aggregation, const GbmGroup *group, TupleTableSlot *slot)
{
	const GbmGrouping *grouping = group->key.grouping;

	ExecClearTuple(slot);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));
	put(slot, GBM_ROW_SET, Int32GetDatum(grouping->set), false);
	for (int i = 0; i < grouping->naxes; i++)
		put(slot, GBM_ROW_COLUMN(grouping->columns[i]), group->key.values[i], group->key.isnull[i]);

	for (int i = 0; i < aggregation->naccumulators && grouping->distinct < 0; i++)
	{
		const GbmState *state = &group->states[i];
		int place = first_number(aggregation, i);

		if (gbm_type_of(&aggregation->accumulators[i])->keeps_value)
			put(slot, GBM_ROW_COLUMN(aggregation->nkeys + i), state->first, state->count == 0);
		put(slot, place, Int64GetDatum(state->count), state->count == 0);
		put(slot, place + 1, UInt64GetDatum((uint64) state->sum), state->sum == 0);
		put(slot, place + 2, UInt64GetDatum((uint64) ((uint128) state->sum >> 64)),
		    state->sum == 0);
	}
	ExecStoreVirtualTuple(slot);
}

GbmState
gbm_group_row_state(const GbmAggregation *aggregation, const TupleTableSlot *slot, int accumulator)
{
	int place = first_number(aggregation, accumulator);
	const Datum *numbers = &slot->tts_values[place];
	GbmState state = {.first = slot->tts_values[GBM_ROW_COLUMN(aggregation->nkeys + accumulator)]};

	if (!slot->tts_isnull[place])
		state.count = DatumGetInt64(numbers[0]);
	if (!slot->tts_isnull[place + 1])
		state.sum =
			(int128) ((uint128) DatumGetUInt64(numbers[2]) << 64 | DatumGetUInt64(numbers[1]));
	return state;
}
