/*
 * entries.c
 *	  Allocates and reorders a column's entries.
 */
#include "postgres.h"

#include "engine/huge_pages.h"
#include "miscadmin.h"
#include "segment/column/entries.h"

void *
gbm_allocate_array(MemoryContext context, size_t nbytes)
{
	void *array = MemoryContextAlloc(context, nbytes);

	gbm_ask_for_huge_pages(array, nbytes);
	return array;
}

/* Fresh memory costs page faults, so the old slots serve again unless they are much too many. */
static void
make_room(GbmEntries *entries, uint32 count)
{
	if (entries->slots && count <= entries->capacity && count + count / 16 >= entries->capacity)
		return;
	if (entries->slots)
		pfree(entries->slots - GBM_GROUP_BITS);

	uint64 *memory =
		gbm_allocate_array(entries->context, (GBM_GROUP_BITS + count) * sizeof(uint64) + count);

	entries->capacity = count;
	entries->slots = memory + GBM_GROUP_BITS;
	entries->marks = (uint8 *) (entries->slots + count);
}

void
gbm_entries_prepare(GbmEntries *entries, const GbmKeyType *type, GbmColumnSize size)
{
	make_room(entries, size.nentries);
	entries->count = 0;
	entries->rows = type->is_array ? palloc(size.nentries * sizeof(uint32)) : NULL;
	entries->nimages = 0;
	entries->starts = NULL;
	entries->bytes = NULL;
	if (!gbm_key_is_fixed(type))
	{
		entries->starts =
			gbm_allocate_array(CurrentMemoryContext, (size.nimages + 1) * sizeof(uint32));
		entries->starts[0] = 0;
		entries->bytes = gbm_allocate_array(CurrentMemoryContext, size.image_bytes);
	}
}

void
gbm_entries_free_images(GbmEntries *entries)
{
	pfree(entries->starts);
	pfree(entries->bytes);
	entries->nimages = 0;
	entries->starts = NULL;
	entries->bytes = NULL;
}

/* Moves entry i to targets[i]. */
static void
scatter(GbmEntries *entries, const uint32 *targets)
{
	uint32 count = entries->count;
	uint64 *slots = palloc(count * sizeof(uint64));
	uint8 *marks = (uint8 *) slots;

	CHECK_FOR_INTERRUPTS();
	memcpy(slots, entries->slots, count * sizeof(uint64));
	for (uint32 i = 0; i < count; i++)
		entries->slots[targets[i]] = slots[i];
	memcpy(marks, entries->marks, count);
	for (uint32 i = 0; i < count; i++)
		entries->marks[targets[i]] = marks[i];
	pfree(slots);
}

static bool
rows_ascend(const GbmEntries *entries)
{
	for (uint32 i = 1; i < entries->count; i++)
		if (entries->rows[i] < entries->rows[i - 1])
			return false;
	return true;
}

/* A counting sort.  To save memory, rows[] holds each entry's destination for a while. */
static void
sort_by_row(GbmEntries *entries, uint32 nrows)
{
	uint32 *cursors = palloc0(((size_t) nrows + 1) * sizeof(uint32));

	for (uint32 i = 0; i < entries->count; i++)
		cursors[entries->rows[i] + 1]++;
	for (uint32 row = 0; row < nrows; row++)
		cursors[row + 1] += cursors[row];
	for (uint32 i = 0; i < entries->count; i++)
		entries->rows[i] = cursors[entries->rows[i]]++;
	scatter(entries, entries->rows);
	for (uint32 row = 0, i = 0; row < nrows; row++)
		while (i < cursors[row])
			entries->rows[i++] = row;
	pfree(cursors);
}

void
gbm_entries_arrange(GbmEntries *entries, uint32 nrows, const uint32 *positions)
{
	if (!entries->rows)
	{
		if (positions)
			scatter(entries, positions);
		return;
	}

	for (uint32 i = 0; positions && i < entries->count; i++)
		entries->rows[i] = positions[entries->rows[i]];
	if (!rows_ascend(entries))
		sort_by_row(entries, nrows);
}
