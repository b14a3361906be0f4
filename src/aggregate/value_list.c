/*
 * value_list.c
 *	  Keeps a group's values in a tuplestore, since a percentile must know their number first.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "aggregate/value_list.h"

GbmValueList *
gbm_value_list_create(Oid type, const GbmOrder *order, int memory_kb)
{
	GbmValueList *list = palloc(sizeof(GbmValueList));
	TupleDesc descriptor = CreateTemplateTupleDesc(2);

	TupleDescInitEntry(descriptor, 1, NULL, type, -1, 0);
	TupleDescInitBuiltinEntry(descriptor, 2, "", INT8OID, -1, 0);
	*list = (GbmValueList){.type = type,
	                       .order = order,
	                       .context = CurrentMemoryContext,
	                       .memory_kb = memory_kb,
	                       .slot = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple)};
	return list;
}

void
gbm_value_list_clear(GbmValueList *list)
{
	ExecClearTuple(list->slot);
	if (list->nrows > 0)
		tuplestore_clear(list->store);
	list->nrows = 0;
}

void
gbm_value_list_end(GbmValueList *list)
{
	ExecClearTuple(list->slot);
	if (list->store != NULL)
		tuplestore_end(list->store);
	list->store = NULL;
	list->nrows = 0;
}

void
gbm_value_list_append(GbmValueList *list, Datum value, int64 nrows)
{
	MemoryContext caller = MemoryContextSwitchTo(list->context);

	if (list->store == NULL)
		list->store = tuplestore_begin_heap(false, false, list->memory_kb);
	tuplestore_putvalues(list->store, list->slot->tts_tupleDescriptor,
	                     (Datum[]){value, Int64GetDatum(nrows)}, (bool[]){false, false});
	list->nrows += nrows;
	MemoryContextSwitchTo(caller);
}

void
gbm_value_list_rewind(GbmValueList *list)
{
	if (list->nrows > 0)
		tuplestore_rescan(list->store);
}

bool
gbm_value_list_next(GbmValueList *list, Datum *value, int64 *nrows)
{
	MemoryContext caller = MemoryContextSwitchTo(list->context);
	bool found = list->nrows > 0 && tuplestore_gettupleslot(list->store, true, false, list->slot);

	MemoryContextSwitchTo(caller);
	CHECK_FOR_INTERRUPTS();
	if (!found)
		return false;
	slot_getallattrs(list->slot);
	*value = list->slot->tts_values[0];
	*nrows = DatumGetInt64(list->slot->tts_values[1]);
	return true;
}

GbmState
gbm_value_list_sum(GbmValueList *list, GbmAccumulatorKind kind)
{
	const GbmAccumulatorType *sum = &gbm_accumulator_types[kind];
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap value", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	GbmState state = {0};
	Datum value;
	int64 nrows;

	for (gbm_value_list_rewind(list); gbm_value_list_next(list, &value, &nrows);)
	{
		GbmState part = sum->of_row(list->type, value);

		sum->combine(&state, &part, caller);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return state;
}
