/*
 * value_order.c
 *	  Merges the runs in which the two orders agree, or sorts afresh if those are short.
 *
 * Comparing under a collation is most of the work of indexing text.  But a collation mostly agrees
 * with the bytes, so the runs are long and seldom interleave.  Merging them then takes about three
 * comparisons for each value, where a sort takes twenty.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "segment/column/value_order.h"
#include "utils/memutils.h"

#define COMPARISONS_PER_RESET 1024

/* Runs that interleave fully cost more than a sort, and short ones tend to. */
#define MIN_VALUES_PER_RUN 16

/* What is left of a run. */
#define RUN(first, end) UInt64GetDatum((uint64) (end) << 32 | (first))
#define RUN_FIRST(run) ((uint32) DatumGetUInt64(run))
#define RUN_END(run) ((uint32) (DatumGetUInt64(run) >> 32))

StaticAssertDecl(sizeof(Datum) == sizeof(uint64), "a run is passed by value");

typedef struct Sorter
{
	GbmKeyType *type;
	const Datum *values;
	uint64 ncomparisons;
} Sorter;

/* Runs in a context that holds only what the comparison function leaks. */
static int
compare_values(Sorter *sorter, uint32 a, uint32 b)
{
	/* One comparison of long values can take many milliseconds. */
	CHECK_FOR_INTERRUPTS();
	if (++sorter->ncomparisons % COMPARISONS_PER_RESET == 0)
		MemoryContextReset(CurrentMemoryContext);

	int32 order = DatumGetInt32(FunctionCall2Coll(&sorter->type->compare, sorter->type->collation,
	                                              sorter->values[a], sorter->values[b]));

	return order != 0 ? order : (a > b) - (a < b);
}

static int
compare_places(const void *a, const void *b, void *sorter)
{
	return compare_values(sorter, *(const uint32 *) a, *(const uint32 *) b);
}

/* A binaryheap has its greatest first. */
static int
compare_runs(Datum a, Datum b, void *sorter)
{
	return compare_values(sorter, RUN_FIRST(b), RUN_FIRST(a));
}

/* False if the heap has no room for them all. */
static bool
find_runs(Sorter *sorter, uint32 count, binaryheap *runs)
{
	for (uint32 first = 0, end = 1; first < count; end++)
	{
		if (end < count && compare_values(sorter, end - 1, end) < 0)
			continue;
		if (runs->bh_size == runs->bh_space)
			return false;
		binaryheap_add_unordered(runs, RUN(first, end));
		first = end;
	}
	return true;
}

static void
merge_runs(binaryheap *runs, uint32 *order)
{
	binaryheap_build(runs);
	while (!binaryheap_empty(runs))
	{
		Datum run = binaryheap_first(runs);

		*order++ = RUN_FIRST(run);
		if (RUN_FIRST(run) + 1 < RUN_END(run))
			binaryheap_replace_first(runs, RUN(RUN_FIRST(run) + 1, RUN_END(run)));
		else
			(void) binaryheap_remove_first(runs);
	}
}

uint32 *
gbm_order_values(GbmKeyType *type, const Datum *values, uint32 count)
{
	uint32 *order = palloc(count * sizeof(uint32));
	Sorter sorter = {type, values, 0};
	binaryheap *runs =
		binaryheap_allocate((int) (1 + count / MIN_VALUES_PER_RUN), compare_runs, &sorter);
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "gpubitmap comparisons",
	                                              ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	if (find_runs(&sorter, count, runs))
		merge_runs(runs, order);
	else
	{
		for (uint32 i = 0; i < count; i++)
			order[i] = i;
		qsort_arg(order, count, sizeof(uint32), compare_places, &sorter);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	binaryheap_free(runs);
	return order;
}
