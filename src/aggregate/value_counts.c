/*
 * value_counts.c
 *	  Keeps the arrays, and lengthens one when the numbering has grown.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "aggregate/value_counts.h"

void
gbm_count_store_init(GbmCountStore *store, Size max_bytes)
{
	*store = (GbmCountStore){.max_bytes = max_bytes};
	store->context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap counts", ALLOCSET_DEFAULT_MINSIZE,
	                          ALLOCSET_SMALL_INITSIZE, 64 * (Size) 1024);
}

void
gbm_count_store_reset(GbmCountStore *store)
{
	MemoryContextReset(store->context);
	store->arrays = NIL;
}

static void
move_counts(GbmValueCounts *to, GbmValueCounts *from)
{
	for (size_t i = 0, length = from->length; i < length; i++)
		to->by_number[i] += from->by_number[i];
	to->nrows += from->nrows;
	memset(from->by_number, 0, from->length * sizeof(int64));
	from->nrows = 0;
}

static bool
make_room(GbmCountStore *store, int64 *handle, uint32 length)
{
	GbmValueCounts *old = *handle != 0 ? gbm_count_store_get(store, *handle) : NULL;
	Size nbytes = offsetof(GbmValueCounts, by_number) + length * sizeof(int64);

	if (old != NULL && old->length >= length)
		return true;
	if (store->context->mem_allocated + nbytes > store->max_bytes)
		return false;

	MemoryContext caller = MemoryContextSwitchTo(store->context);
	GbmValueCounts *array = palloc0(nbytes);

	array->length = length;
	if (old != NULL)
	{
		move_counts(array, old);
		pfree(old);
		lfirst(list_nth_cell(store->arrays, (int) *handle - 1)) = array;
	}
	else
	{
		store->arrays = lappend(store->arrays, array);
		*handle = list_length(store->arrays);
	}
	MemoryContextSwitchTo(caller);
	return true;
}

bool
gbm_count_store_add(GbmCountStore *store, int64 *handle, const GbmNumbering *buckets,
                    const uint64 *counts, uint32 nnumbers)
{
	if (!make_room(store, handle, nnumbers))
		return false;

	GbmValueCounts *array = gbm_count_store_get(store, *handle);
	int64 nrows = 0;

	for (size_t i = 0, count = buckets->count; i < count; i++)
	{
		array->by_number[buckets->numbers[i]] += (int64) counts[i];
		nrows += (int64) counts[i];
	}
	array->nrows += nrows;
	return true;
}

int64
gbm_count_store_merge(GbmCountStore *store, int64 a, int64 b)
{
	if (a == 0)
		return b;
	if (gbm_count_store_get(store, a)->length < gbm_count_store_get(store, b)->length)
		return gbm_count_store_merge(store, b, a);
	move_counts(gbm_count_store_get(store, a), gbm_count_store_get(store, b));
	return a;
}
