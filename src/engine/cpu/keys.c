/*
 * keys.c
 *	  Going from codes to their keys, through a column's dictionary.
 *
 * A resident dictionary is used where it lies.  One that has to be read may be far larger than the
 * engine's memory.  If it is small it is read whole and kept.  Otherwise each page that some row
 * needs is read once for all the rows at hand.
 */
#include "engine/cpu/keys.h"

#include <string.h>

#define PAGE_KEYS 1024u
#define MAX_PAGES (GBM_MAX_SEGMENT_ROWS / PAGE_KEYS)
#define MAX_KEPT_KEYS (1u << 16)

/* Reading a whole dictionary pays if it has no more than this many keys for each row. */
#define KEYS_PER_ROW 64u

/* Copying this many keys takes about as long as a read of one does. */
#define KEYS_PER_READ 128u

static void
keep_dictionary(GbmEvaluation *ev, const GbmColumn *column)
{
	if (ev->kept_keys == NULL)
		ev->kept_keys = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, MAX_KEPT_KEYS * sizeof(uint64_t));
	gbm_evaluation_read(ev, column->keys, 0, column->ncodes * sizeof(uint64_t), ev->kept_keys);
	ev->kept_dictionary = column->keys;
}

/* Serves some rows whose codes all lie on one page. */
static void
read_page(GbmEvaluation *ev, const GbmColumn *column, const uint32_t *codes, const uint32_t *rows,
          uint32_t nrows, uint64_t addend, uint64_t *keys)
{
	uint64_t page[PAGE_KEYS];
	uint32_t first = codes[rows[0]];
	uint32_t last = first;

	for (uint32_t i = 1; i < nrows; i++)
	{
		first = GBM_MIN(first, codes[rows[i]]);
		last = GBM_MAX(last, codes[rows[i]]);
	}
	if (last - first > nrows * KEYS_PER_READ)
	{
		for (uint32_t i = 0; i < nrows; i++)
			read_page(ev, column, codes, rows + i, 1, addend, keys);
		return;
	}
	gbm_evaluation_read(ev, column->keys, first * sizeof(uint64_t),
	                    (last - first + 1) * sizeof(uint64_t), page);
	for (uint32_t i = 0; i < nrows; i++)
		keys[rows[i]] = page[codes[rows[i]] - first] + addend;
}

/* Sorts the rows by page, by counting them.  NULL rows go to a page after the last. */
static void
read_by_pages(GbmEvaluation *ev, const GbmColumn *column, const uint32_t *codes, uint32_t count,
              uint64_t addend, uint64_t *keys)
{
	uint32_t npages = (uint32_t) ((column->ncodes + PAGE_KEYS - 1) / PAGE_KEYS);
	uint32_t *rows = gbm_row_array(ev, GBM_ROW_SCRATCH);

	if (ev->page_starts == NULL)
		ev->page_starts =
			gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, (MAX_PAGES + 1) * sizeof(uint32_t));

	uint32_t *starts = memset(ev->page_starts, 0, (npages + 1) * sizeof(uint32_t));

	for (uint32_t row = 0; row < count; row++)
		starts[GBM_MIN(codes[row] / PAGE_KEYS, npages)]++;
	for (uint32_t page = 0; page < npages; page++)
		starts[page + 1] += starts[page];
	for (uint32_t row = count; row-- > 0;)
		rows[--starts[GBM_MIN(codes[row] / PAGE_KEYS, npages)]] = row;

	for (uint32_t page = 0; page < npages; page++)
	{
		if (starts[page] < starts[page + 1])
			read_page(ev, column, codes, rows + starts[page], starts[page + 1] - starts[page],
			          addend, keys);
	}
	for (uint32_t i = starts[npages]; i < count; i++)
		keys[rows[i]] = 0;
}

static void
look_up(const uint64_t *dictionary, const uint32_t *codes, uint32_t count, uint64_t addend,
        uint64_t *keys)
{
	for (size_t i = 0; i < count; i++)
	{
		uint64_t is_valid = -(uint64_t) (codes[i] != GBM_NONE);

		keys[i] = (dictionary[codes[i] & is_valid] + addend) & is_valid;
	}
}

void
gbm_keys_read(GbmEvaluation *ev, const GbmColumn *column, const uint32_t *codes, uint32_t count,
              uint64_t addend, uint64_t *keys)
{
	void *const *resident = ev->call.host->resident;

	gbm_cpu_work(&ev->call, count);
	if (resident != NULL && column->ncodes > 0)
	{
		look_up(resident[column->keys], codes, count, addend, keys);
		return;
	}
	if (ev->kept_dictionary != column->keys &&
	    column->ncodes <= GBM_MIN(MAX_KEPT_KEYS, (uint64_t) count * KEYS_PER_ROW))
		keep_dictionary(ev, column);
	if (ev->kept_dictionary == column->keys)
		look_up(ev->kept_keys, codes, count, addend, keys);
	else
		read_by_pages(ev, column, codes, count, addend, keys);
}
