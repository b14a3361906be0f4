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

	/* Counts take what the combiner and the sort would have had for the same values. */
	gbm_count_store_init(&list->counts, 2 * (Size) memory_kb * 1024);
	return list;
}

void
gbm_value_list_clear(GbmValueList *list)
{
	ExecClearTuple(list->slot);
	if (list->has_stored)
		tuplestore_clear(list->store);
	list->has_stored = false;
	list->nrows = list->handle = 0;
}

void
gbm_value_list_end(GbmValueList *list)
{
	ExecClearTuple(list->slot);
	if (list->store != NULL)
		tuplestore_end(list->store);
	list->store = NULL;
	list->has_stored = false;
	list->nrows = list->handle = 0;
	gbm_count_store_reset(&list->counts);
}

void
gbm_value_list_append(GbmValueList *list, Datum value, int64 nrows)
{
	MemoryContext caller = MemoryContextSwitchTo(list->context);

	if (list->store == NULL)
		list->store = tuplestore_begin_heap(false, false, list->memory_kb);
	tuplestore_putvalues(list->store, list->slot->tts_tupleDescriptor,
	                     (Datum[]){value, Int64GetDatum(nrows)}, (bool[]){false, false});
	list->has_stored = true;
	list->nrows += nrows;
	MemoryContextSwitchTo(caller);
}

/* Merging leaves the sum of a group's arrays as it was, so the groups can be read again. */
void
gbm_value_list_add_counts(GbmValueList *list, int64 handle)
{
	list->nrows += gbm_count_store_get(&list->counts, handle)->nrows;
	list->handle = gbm_count_store_merge(&list->counts, list->handle, handle);
}

void
gbm_value_list_rewind(GbmValueList *list)
{
	if (list->has_stored)
		tuplestore_rescan(list->store);
	list->end_rank = list->npassed = 0;
	list->has_ahead = false;
}

bool
gbm_value_list_next(GbmValueList *list, Datum *value, int64 *nrows)
{
	MemoryContext caller = MemoryContextSwitchTo(list->context);
	bool found = list->has_stored && tuplestore_gettupleslot(list->store, true, false, list->slot);

	MemoryContextSwitchTo(caller);
	CHECK_FOR_INTERRUPTS();
	if (!found)
		return false;
	slot_getallattrs(list->slot);
	*value = list->slot->tts_values[0];
	*nrows = DatumGetInt64(list->slot->tts_values[1]);
	return true;
}

/* The numbered values, in the list's order, which is that of their keys or the reverse. */
typedef struct Counted
{
	const GbmValueList *list;
	const GbmValueCounts *counts;
	GbmNumbering numbering;
	bool descends;
} Counted;

static inline uint32
key_place(const Counted *counted, uint32 place)
{
	return counted->descends ? counted->numbering.count - 1 - place : place;
}

static Datum
counted_value(const Counted *counted, uint32 place)
{
	return gbm_focus_argument(counted->list->focus,
	                          counted->numbering.keys[key_place(counted, place)]);
}

static bool
sorts_before(const GbmValueList *list, Datum a, Datum b)
{
	return ApplySortComparator(a, false, b, false, (SortSupport) &list->order->sort) < 0;
}

static Counted
counted_of(const GbmValueList *list)
{
	Counted counted = {list};

	if (list->handle == 0)
		return counted;
	counted.counts = gbm_count_store_get(&list->counts, list->handle);
	counted.numbering = *gbm_focus_numbering(list->focus);
	counted.descends = sorts_before(list, counted_value(&counted, counted.numbering.count - 1),
	                                counted_value(&counted, 0));
	return counted;
}

/* How many of them sort before a value.  No fewer than have been passed. */
static uint32
count_before(const Counted *counted, Datum value)
{
	uint32 low = counted->list->npassed;

	for (uint32 high = counted->numbering.count; low < high;)
	{
		uint32 middle = low + (high - low) / 2;

		if (sorts_before(counted->list, counted_value(counted, middle), value))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Passes numbered values, up to a place or until one has the rank. */
static void
pass_counted(GbmValueList *list, const Counted *counted, uint32 end, int64 rank)
{
	uint32 place = list->npassed;
	int64 end_rank = list->end_rank;

	for (; place < end && end_rank <= rank; place++)
	{
		uint32 number = counted->numbering.numbers[key_place(counted, place)];

		if (number < counted->counts->length)
			end_rank += counted->counts->by_number[number];
	}
	list->npassed = place;
	list->end_rank = end_rank;
}

Datum
gbm_value_list_seek(GbmValueList *list, int64 rank)
{
	Counted counted = counted_of(list);

	for (;;)
	{
		if (!list->has_ahead)
			list->has_ahead = gbm_value_list_next(list, &list->ahead, &list->nrows_ahead);
		pass_counted(
			list, &counted,
			list->has_ahead ? count_before(&counted, list->ahead) : counted.numbering.count, rank);
		if (list->end_rank > rank)
			return counted_value(&counted, list->npassed - 1);
		if (!list->has_ahead)
			elog(ERROR, "a percentile lies beyond the last row of its group");
		list->has_ahead = false;
		list->end_rank += list->nrows_ahead;
		if (list->end_rank > rank)
			return list->ahead;
	}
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
