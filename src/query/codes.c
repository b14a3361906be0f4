/*
 * codes.c
 *	  Looks a set of values up in a segment: by arithmetic, by binary search, or by a sweep of the
 *	  whole dictionary.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "query/codes.h"
#include "segment/dictionary.h"

/* Reading one value at random costs as much as this many in a sweep. */
#define PROBE_COST_IN_VALUES 24
#define SWEEP_BATCH_BYTES (128 * 1024)
#define SWEEP_BATCH_VALUES 1024

typedef struct Lookup
{
	GbmReader *reader;
	const GbmView *view;
	const GbmSegmentColumn *column;
	uint64 nvalues;
	GbmValueSet *set;
	MemoryContext scratch;
} Lookup;

void
gbm_key_dictionary_init(GbmKeyDictionary *dictionary, GbmReader *reader, GbmColumnRef ref,
                        int segment)
{
	dictionary->reader = reader;
	dictionary->view = reader->views[ref.index];
	dictionary->column = &dictionary->view->segments[segment].columns[ref.column];
	dictionary->first_cached = 0;
	dictionary->ncached = 0;
}

uint64
gbm_key_dictionary_get(GbmKeyDictionary *dictionary, uint64 code)
{
	const GbmSegmentColumn *column = dictionary->column;

	if (column->dictionary.nbytes == 0)
		return column->min_key + code;
	if (code - dictionary->first_cached >= dictionary->ncached)
	{
		uint64 first = code - code % GBM_CACHED_KEYS;
		uint32 count = Min(GBM_CACHED_KEYS, gbm_column_value_count(column) - first);

		dictionary->ncached = 0;
		if (!gbm_reader_check(dictionary->reader, dictionary->view,
		                      gbm_blob_read(dictionary->view->index, &column->dictionary,
		                                    first * sizeof(uint64), count * sizeof(uint64),
		                                    dictionary->cached)))
			return column->min_key;
		dictionary->first_cached = first;
		dictionary->ncached = count;
	}
	return dictionary->cached[code - dictionary->first_cached];
}

/* Where a search has got to: the code lies in low..high, and these keys bracket the sought one. */
typedef struct KeySearch
{
	uint64 key;
	uint64 low;
	uint64 high;
	uint64 low_key;
	uint64 high_key;
} KeySearch;

static void
narrow_by_cached_keys(const GbmKeyDictionary *dictionary, KeySearch *search)
{
	uint32 below = 0;
	uint32 end = dictionary->ncached;

	while (below < end)
	{
		uint32 middle = below + (end - below) / 2;

		if (dictionary->cached[middle] < search->key)
			below = middle + 1;
		else
			end = middle;
	}
	if (below > 0 && dictionary->first_cached + below >= search->low)
	{
		search->low = dictionary->first_cached + below;
		search->low_key = dictionary->cached[below - 1];
	}
	if (below < dictionary->ncached && dictionary->first_cached + below <= search->high)
	{
		search->high = dictionary->first_cached + below;
		search->high_key = dictionary->cached[below];
	}
}

/*
 * A read costs far more than arithmetic, and keys are often evenly spread, so most probes are
 * interpolated.  Every third halves the range, which bounds the worst case.
 */
uint64
gbm_key_dictionary_seek(GbmKeyDictionary *dictionary, uint64 key)
{
	const GbmSegmentColumn *column = dictionary->column;
	KeySearch search = {key, 0, gbm_column_value_count(column), column->min_key, column->max_key};

	if (column->dictionary.nbytes == 0 || key == column->min_key)
		return key - column->min_key;

	narrow_by_cached_keys(dictionary, &search);
	for (int probe = 1; search.low < search.high && dictionary->reader->expired == NULL; probe++)
	{
		double share = probe % 3 == 0 ? 0.5
		                              : (double) (key - search.low_key) /
		                                    ((double) (search.high_key - search.low_key) + 1);
		uint64 code =
			search.low + (uint64) (Min(share, 1) * (double) (search.high - search.low - 1));

		/* Testing this one key makes progress even in a dictionary that damage has put out of
		 * order. */
		if (gbm_key_dictionary_get(dictionary, code) < key)
			search.low = code + 1;
		else
			search.high = code;
		narrow_by_cached_keys(dictionary, &search);
	}
	return search.low;
}

bool
gbm_key_dictionary_find(GbmKeyDictionary *dictionary, uint64 first, uint64 last,
                        GbmCodeRange *codes)
{
	const GbmSegmentColumn *column = dictionary->column;
	uint64 nvalues = gbm_column_value_count(column);

	if (nvalues == 0 || first > last || first > column->max_key || last < column->min_key)
		return false;

	uint64 start = gbm_key_dictionary_seek(dictionary, Max(first, column->min_key));
	uint64 end = last >= column->max_key ? nvalues : gbm_key_dictionary_seek(dictionary, last + 1);

	*codes = (GbmCodeRange){start, end - 1};
	return start < end && end <= nvalues && dictionary->reader->expired == NULL;
}

/* Ignores a range that is out of order, as only a damaged dictionary can give one. */
static void
add_codes(GbmRanges *codes, uint64 first, uint64 last)
{
	if (codes->count == 0 || first >= codes->items[codes->count - 1].first)
		gbm_ranges_add(codes, first, last);
}

static GbmRanges
look_up_keys(GbmKeyDictionary *dictionary, const GbmRanges *keys)
{
	GbmRanges codes = {0};
	GbmCodeRange range;

	for (uint32 i = gbm_ranges_seek(keys, dictionary->column->min_key);
	     i < keys->count && keys->items[i].first <= dictionary->column->max_key; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (gbm_key_dictionary_find(dictionary, keys->items[i].first, keys->items[i].last, &range))
			add_codes(&codes, range.first, range.last);
	}
	return codes;
}

static bool
read_values(Lookup *lookup, uint64 first_code, uint32 count, Datum *values)
{
	CHECK_FOR_INTERRUPTS();
	return gbm_reader_check(lookup->reader, lookup->view,
	                        gbm_dictionary_values(lookup->view->index, lookup->set->type,
	                                              lookup->column, first_code, count, values));
}

/* The first code, from low on, whose value passes the test. */
static uint64
first_code_passing(Lookup *lookup, uint64 low, const GbmBound *bound,
                   bool (*test)(GbmValueRanges *, Datum, const GbmBound *))
{
	MemoryContext caller = MemoryContextSwitchTo(lookup->scratch);
	uint64 high = lookup->nvalues;

	while (low < high)
	{
		uint64 middle = low + (high - low) / 2;
		Datum value;

		if (read_values(lookup, middle, 1, &value) && test(&lookup->set->values, value, bound))
			high = middle;
		else
			low = middle + 1;
		MemoryContextReset(lookup->scratch);
	}
	MemoryContextSwitchTo(caller);
	return low;
}

static GbmRanges
probe_values(Lookup *lookup)
{
	const GbmValueRanges *ranges = &lookup->set->values;
	GbmRanges codes = {0};
	uint64 end = 0;

	for (uint32 i = 0; i < ranges->count; i++)
	{
		uint64 start = first_code_passing(lookup, end, &ranges->items[i].low, gbm_value_reaches);

		end = first_code_passing(lookup, start, &ranges->items[i].high, gbm_value_exceeds);
		if (start < end)
			gbm_ranges_add(&codes, start, end - 1);
	}
	return codes;
}

/* Tests every value.  Unlike the other methods, this one has seen to set->inverted. */
static GbmRanges
sweep_values(Lookup *lookup)
{
	uint64 value_bytes = lookup->column->dictionary.nbytes / lookup->nvalues + 1;
	uint32 batch = Min(SWEEP_BATCH_BYTES / value_bytes + 1, SWEEP_BATCH_VALUES);
	Datum values[SWEEP_BATCH_VALUES];
	bool passed[SWEEP_BATCH_VALUES];
	GbmRanges codes = {0};

	for (uint64 first = 0; first < lookup->nvalues; first += batch)
	{
		uint32 count = Min(batch, lookup->nvalues - first);
		MemoryContext caller = MemoryContextSwitchTo(lookup->scratch);

		if (!read_values(lookup, first, count, values))
			count = 0;
		for (uint32 i = 0; i < count; i++)
			passed[i] = gbm_value_set_contains(lookup->set, values[i]) == GBM_YES;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(lookup->scratch);

		for (uint32 i = 0; i < count; i++)
		{
			if (passed[i])
				gbm_ranges_add(&codes, first + i, first + i);
		}
	}
	return codes;
}

static bool
sweeping_is_cheaper(const Lookup *lookup)
{
	uint64 nprobes =
		2 * (uint64) lookup->set->values.count * (pg_leftmost_one_pos64(lookup->nvalues) + 1);
	uint64 ncomparisons = pg_leftmost_one_pos32(lookup->set->values.count + 1) + 1;

	return nprobes * PROBE_COST_IN_VALUES > lookup->nvalues * ncomparisons;
}

static void
look_up(Lookup *lookup, GbmColumnRef ref, int segment, GbmSetCodes *codes)
{
	GbmValueSet *set = lookup->set;
	bool inverted = set->inverted;

	if (set->kind == GBM_SET_KEYS)
	{
		GbmKeyDictionary dictionary;

		gbm_key_dictionary_init(&dictionary, lookup->reader, ref, segment);
		codes->sure = look_up_keys(&dictionary, &set->keys);
		codes->undecided = look_up_keys(&dictionary, &set->undecided_keys);
	}
	else if (lookup->column->dictionary.nbytes == 0 && lookup->nvalues > GBM_MAX_SWEPT_CODES)
		gbm_ranges_add(&codes->undecided, 0, lookup->nvalues - 1);
	else
	{
		bool sweep = set->kind == GBM_SET_FUNCTION || sweeping_is_cheaper(lookup);

		lookup->scratch =
			AllocSetContextCreate(CurrentMemoryContext, "gpubitmap values", ALLOCSET_DEFAULT_SIZES);
		codes->sure = sweep ? sweep_values(lookup) : probe_values(lookup);
		inverted &= !sweep;
		MemoryContextDelete(lookup->scratch);
	}
	if (inverted)
	{
		GbmRanges others = gbm_ranges_union(&codes->sure, &codes->undecided);

		codes->sure = gbm_ranges_complement(&others, 0, lookup->nvalues - 1);
	}
}

bool
gbm_codes_agree(const GbmSegmentColumn *a, const GbmSegmentColumn *b)
{
	return a->dictionary.nbytes == 0 && b->dictionary.nbytes == 0 && a->ncodes == b->ncodes &&
	       a->min_key == b->min_key;
}

const GbmSetCodes *
gbm_codes_of_set(GbmReader *reader, GbmColumnRef ref, int segment, GbmValueSet *set)
{
	const GbmView *view = reader->views[ref.index];
	const GbmSegmentColumn *column = &view->segments[segment].columns[ref.column];

	if (set->codes == NULL || set->codes_generation != reader->codes_generation)
	{
		set->codes =
			MemoryContextAllocZero(reader->codes_context, view->nsegments * sizeof(GbmSetCodes *));
		set->codes_generation = reader->codes_generation;
	}
	if (set->codes[segment] == NULL && segment > 0 &&
	    gbm_codes_agree(column, &view->segments[segment - 1].columns[ref.column]))
		set->codes[segment] = set->codes[segment - 1];
	if (set->codes[segment] != NULL)
		return set->codes[segment];

	MemoryContext caller = MemoryContextSwitchTo(reader->codes_context);
	GbmSetCodes *codes = palloc0(sizeof(GbmSetCodes));
	Lookup lookup = {reader, view, column, gbm_column_value_count(column), set, NULL};

	if (lookup.nvalues > 0)
		look_up(&lookup, ref, segment, codes);
	if (set->has_null_element)
		gbm_ranges_add(&codes->sure, lookup.nvalues, lookup.nvalues);
	MemoryContextSwitchTo(caller);
	return set->codes[segment] = codes;
}
