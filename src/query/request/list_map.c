/*
 * list_map.c
 *	  Makes a lookup from ranges of keys.
 */
#include "postgres.h"

#include "query/request/list_map.h"

/* Segments that each cover less than this part of a list are sent little of it twice. */
#define MIN_PART_IN_SEGMENT 4

/* Longer runs of keys are smaller as ranges. */
#define MAX_KEYS_PER_RANGE 8

/* A sparser list is searched, and has no bit for each integer that it spans. */
#define MAX_BITS_PER_KEY 512

/* Through a dictionary, the CPU engine would read a page for many a row. */
bool
gbm_list_suits_map(const GbmValueSet *set, const GbmSegmentColumn *column)
{
	const GbmRanges *keys = &set->keys;

	if (set->kind != GBM_SET_KEYS || set->undecided_keys.count > 0 ||
	    set->type->kind != GBM_KEY_INTEGER || set->type->is_array ||
	    column->ncodes < GBM_MIN_MAPPED_RANGES ||
	    (column->dictionary.nbytes > 0 && !gbm_dispatch_expects_gpu()))
		return false;
	return gbm_ranges_seek(keys, column->max_key) - gbm_ranges_seek(keys, column->min_key) >=
	       keys->count / MIN_PART_IN_SEGMENT;
}

/* Or any number above the limit. */
static uint64
count_keys(const GbmRanges *keys, uint64 limit)
{
	uint64 count = 0;

	for (uint32 i = 0; i < keys->count && count <= limit; i++)
		count += Min(keys->items[i].last - keys->items[i].first, limit) + 1;
	return count;
}

static void
enter_keys(GbmLookup *lookup, const GbmRanges *keys, uint64 *sorted)
{
	uint64 least = keys->items[0].first;

	for (uint32 i = 0; i < keys->count; i++)
	{
		for (uint64 n = 0; n <= keys->items[i].last - keys->items[i].first; n++)
		{
			uint64 difference = keys->items[i].first + n - least;

			if (sorted != NULL)
				sorted[lookup->nentries] = difference;
			gbm_lookup_add(lookup, sorted != NULL ? lookup->nentries : difference, GBM_NULL_CODE);
		}
	}
}

GbmLookup *
gbm_parts_list_lookup(GbmRequestParts *parts, const GbmValueSet *set)
{
	const GbmRanges *keys = &set->keys;

	for (const GbmPlacedLookup *placed = parts->lookups; placed != NULL; placed = placed->next)
	{
		if (placed->lookup->listed == keys->items)
			return placed->lookup;
	}

	uint64 max_keys = (uint64) keys->count * MAX_KEYS_PER_RANGE;
	uint64 nkeys = count_keys(keys, max_keys);
	uint64 span = keys->items[keys->count - 1].last - keys->items[0].first;
	bool is_dense = span / MAX_BITS_PER_KEY < nkeys;
	uint64 nbytes = nkeys * sizeof(GbmMapEntry) + (is_dense ? span / 8 : nkeys * sizeof(uint64));

	if (nkeys > max_keys || parts->map_bytes + nbytes > gbm_lookup_memory_limit())
		return NULL;

	GbmLookup *lookup = MemoryContextAlloc(parts->context, sizeof(GbmLookup));
	uint64 *sorted = is_dense ? NULL : MemoryContextAlloc(parts->context, nkeys * sizeof(uint64));

	*lookup =
		(GbmLookup){.kind = is_dense ? GBM_LOOKUP_RANGE : GBM_LOOKUP_SORTED,
	                .missing = GBM_NULL_CODE,
	                .nkeys = (uint32) (is_dense ? span + 1 : nkeys),
	                .entries = MemoryContextAlloc(parts->context, nkeys * sizeof(GbmMapEntry)),
	                .least = (int64) (keys->items[0].first - set->type->zero_key),
	                .sorted = sorted,
	                .listed = keys->items};
	enter_keys(lookup, keys, sorted);
	parts->map_bytes += nbytes;
	return lookup;
}
