/*
 * tally_layout.c
 *	  Chooses a tally's tables, and their sizes.
 */
#include "engine/tally_table.h"

/* Numbers that lie closer together than this are their own digits. */
#define MAX_DENSE_SPAN (UINT64_C(1) << 31)
#define MAX_ENTRIES (UINT64_C(1) << 30) /* of one table */
#define MAX_NUMBER (UINT64_C(1) << 63)

#define MIN_LANES 4096u
#define LANES_PER_BEST 8u

/* A lane goes through its groups one after another, and a GPU wants many threads. */
#define GROUPS_PER_LANE 256u

static uint64_t
least_of(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static uint64_t
bounded_product(uint64_t a, uint64_t b)
{
	uint64_t product;

	return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* Each part starts on a sector of the GPU's memory. */
static uint64_t
take_words(GbmTallyLayout *layout, uint64_t nwords)
{
	uint64_t first = layout->nwords;

	layout->nwords += (nwords + 3) / 4 * 4;
	return first;
}

static uint64_t
slots_for(uint64_t nentries)
{
	return nentries + nentries / 2 + 8;
}

static GbmHashTable
add_table(GbmTallyLayout *layout, uint64_t nentries)
{
	return (GbmHashTable){take_words(layout, slots_for(nentries) + 1), slots_for(nentries)};
}

static void
add_digits(GbmTallyLayout *layout, GbmKeyLayout *key, const GbmTallyKey *given, uint64_t nrows)
{
	uint64_t span = given->greatest - given->least;

	*key = (GbmKeyLayout){.is_string = given->is_string, .count = given->count};
	if (!given->is_string && span < MAX_DENSE_SPAN)
	{
		key->least = given->least;
		key->radix = span + 2;
		return;
	}
	key->values = add_table(layout, least_of(given->nvalues, nrows));
	key->radix = key->values.nslots + 2;
}

/* Returns the most groups that there can be. */
static uint64_t
add_keys(GbmTallyLayout *layout, const GbmTallyKey *given, uint64_t nrows)
{
	uint64_t nnumbers = 1;
	uint64_t nused = 1;

	for (uint32_t k = 0; k < layout->tally.nkeys; k++)
	{
		GbmKeyLayout *key = &layout->keys[k];

		add_digits(layout, key, &given[k], nrows);
		if (bounded_product(nnumbers, key->radix) > MAX_NUMBER)
		{
			key->earlier = add_table(layout, nused);
			nnumbers = key->earlier.nslots + 1;
		}
		nnumbers *= key->radix;
		nused = least_of(nused * (least_of(given[k].nvalues, key->radix) + 1), nrows);
	}

	/* The records go by the number itself if that takes no more memory than a table would. */
	uint64_t nwords = layout->record_words;

	if (bounded_product(nnumbers, nwords) > (slots_for(nused) + 1) * (nwords + 1))
	{
		layout->groups = add_table(layout, nused);
		nnumbers = layout->groups.nslots + 1;
	}
	layout->ngroups = (uint32_t) nnumbers;
	layout->first_record = take_words(layout, nnumbers * nwords);
	return nused;
}

static void
add_argument(GbmTallyLayout *layout, GbmKeyLayout *key, const GbmTallyKey *given, uint64_t ngroups,
             uint64_t nrows)
{
	add_digits(layout, key, given, nrows);

	uint64_t npairs = least_of(bounded_product(ngroups, given->nvalues), nrows);
	uint64_t nwords = layout->ngroups * key->radix / 64 + 1;

	key->pairs = nwords <= slots_for(npairs) ? (GbmHashTable){take_words(layout, nwords), 0}
	                                         : add_table(layout, npairs);
}

/* For tables of at most max_entries. */
static void
lay_out(const GbmRequest *request, const uint64_t *nrows, uint64_t max_entries,
        GbmTallyLayout *layout)
{
	const GbmTally *tally = &request->header.tally;
	uint64_t nseeds = request->header.nseeds / (tally->nkeys + 1);
	uint64_t all_rows = nseeds;

	for (uint32_t k = 0; k < GBM_MAX_TALLY_KEYS; k++)
		all_rows += nrows[k];
	*layout = (GbmTallyLayout){.tally = *tally,
	                           .record_words = request->header.row_codes - tally->nkeys,
	                           .nscores = request->header.nscores,
	                           .nwords = GBM_TALLY_FIRST_TABLE};

	uint64_t ngroups = add_keys(layout, request->tally_keys, least_of(all_rows, max_entries));

	for (uint32_t k = tally->nkeys; k < request->header.ntally_keys; k++)
		add_argument(layout, &layout->keys[k], &request->tally_keys[k], ngroups,
		             least_of(nrows[k] + nseeds, max_entries));
	if (tally->nbest > 0 && tally->nbest < least_of(ngroups, layout->ngroups))
		layout->nlanes = (uint32_t) least_of(MIN_LANES + LANES_PER_BEST * tally->nbest +
		                                         layout->ngroups / GROUPS_PER_LANE,
		                                     layout->ngroups);
}

uint32_t
gbm_tally_argument(const GbmRequest *request, const GbmTask *task)
{
	uint32_t nkeys = request->header.tally.nkeys;

	return task->naxes > nkeys ? request->axes[task->first_axis + nkeys].key : 0;
}

bool
gbm_tally_lay_out(const GbmRequest *request, const uint64_t *nrows, uint64_t max_bytes,
                  GbmTallyLayout *layout)
{
	for (uint64_t max_entries = MAX_ENTRIES; max_entries > 0; max_entries = max_entries * 3 / 4)
	{
		lay_out(request, nrows, max_entries, layout);
		if (layout->nwords + layout->nlanes <= max_bytes / sizeof(uint64_t) &&
		    (uint64_t) layout->ngroups * layout->record_words < UINT32_MAX)
			return true;
	}
	return false;
}

/* Tasks over one segment stand together, and share the memo of a key. */
void
gbm_tally_add_memos(const GbmRequest *request, uint64_t max_bytes, GbmTallyLayout *layout,
                    uint64_t *first_words)
{
	uint32_t latest[GBM_MAX_TALLY_KEYS]; /* in axes[] */

	memset(latest, 0xFF, sizeof(latest));
	memset(first_words, 0, request->header.naxes * sizeof(uint64_t));
	for (uint32_t t = 0; t < request->header.ntasks; t++)
	{
		const GbmTask *task = &request->tasks[t];

		for (uint32_t i = 0; i < task->naxes && task->sink == GBM_SINK_RESULT; i++)
		{
			uint32_t number = task->first_axis + i;
			const GbmAxis *axis = &request->axes[number];
			uint64_t nwords = request->columns[axis->column].ncodes / 2 + 1;
			uint32_t before = latest[axis->key];

			if (!layout->keys[axis->key].is_string)
				continue;
			if (before != GBM_NONE && request->axes[before].column == axis->column)
				first_words[number] = first_words[before];
			else if (layout->nwords + layout->nlanes + nwords + 3 <= max_bytes / sizeof(uint64_t))
				first_words[number] = take_words(layout, nwords);
			latest[axis->key] = number;
		}
	}
}
