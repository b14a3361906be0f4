/*
 * keys.c
 *	  Going from codes to their keys, through a column's dictionary.
 *
 * A dictionary may be far larger than the engine's memory.  A small one is read whole and kept.
 * Of any other, each page that some row needs is read once for all the rows at hand.
 */
#include "engine/cpu/keys.h"

#include <string.h>

#define PAGE_KEYS 1024u
#define MAX_PAGES (GBM_MAX_SEGMENT_ROWS / PAGE_KEYS)
#define MAX_KEPT_KEYS (1u << 16)

/* Reading a whole dictionary pays if it has no more than this many keys for each row. */
#define KEYS_PER_ROW 64u

static void
keep_dictionary(GbmEvaluation *ev, const GbmColumn *column)
{
	if (ev->kept_keys == NULL)
		ev->kept_keys = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, MAX_KEPT_KEYS * sizeof(uint64_t));
	gbm_evaluation_read(ev, column->keys, 0, column->ncodes * sizeof(uint64_t), ev->kept_keys);
	ev->kept_dictionary = column->keys;
}

/* Serves the rows that are chained through next[], which all have codes on one page. */
static void
read_page(GbmEvaluation *ev, const GbmColumn *column, const uint32_t *codes, uint32_t row,
          const uint32_t *next, uint64_t addend, uint64_t *keys)
{
	uint64_t page[PAGE_KEYS];
	uint32_t first = codes[row];
	uint32_t count = 1;

	if (next[row] != GBM_NONE)
	{
		first -= first % PAGE_KEYS;
		count = (uint32_t) GBM_MIN(column->ncodes - first, PAGE_KEYS);
	}
	gbm_evaluation_read(ev, column->keys, first * sizeof(uint64_t), count * sizeof(uint64_t), page);
	for (; row != GBM_NONE; row = next[row])
		keys[row] = page[codes[row] - first] + addend;
}

static void
read_by_pages(GbmEvaluation *ev, const GbmColumn *column, const uint32_t *codes, uint32_t count,
              uint64_t addend, uint64_t *keys)
{
	uint32_t npages = (uint32_t) ((column->ncodes + PAGE_KEYS - 1) / PAGE_KEYS);
	uint32_t *next = gbm_row_array(ev, GBM_ROW_SCRATCH);

	if (ev->page_heads == NULL)
		ev->page_heads = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, MAX_PAGES * sizeof(uint32_t));

	uint32_t *heads = memset(ev->page_heads, 0xFF, npages * sizeof(uint32_t));

	for (uint32_t row = 0; row < count; row++)
	{
		keys[row] = 0;
		if (codes[row] == GBM_NONE)
			continue;
		next[row] = heads[codes[row] / PAGE_KEYS];
		heads[codes[row] / PAGE_KEYS] = row;
	}
	for (uint32_t page = 0; page < npages; page++)
	{
		if (heads[page] != GBM_NONE)
			read_page(ev, column, codes, heads[page], next, addend, keys);
	}
}

void
gbm_keys_read(GbmEvaluation *ev, const GbmColumn *column, const uint32_t *codes, uint32_t count,
              uint64_t addend, uint64_t *keys)
{
	gbm_cpu_work(&ev->call, count);
	if (ev->kept_dictionary != column->keys &&
	    column->ncodes <= GBM_MIN(MAX_KEPT_KEYS, (uint64_t) count * KEYS_PER_ROW))
		keep_dictionary(ev, column);
	if (ev->kept_dictionary != column->keys)
	{
		read_by_pages(ev, column, codes, count, addend, keys);
		return;
	}

	const uint64_t *dictionary = ev->kept_keys;

	for (size_t i = 0; i < count; i++)
	{
		uint64_t is_valid = -(uint64_t) (codes[i] != GBM_NONE);

		keys[i] = (dictionary[codes[i] & is_valid] + addend) & is_valid;
	}
}
