/*
 * codes.c
 *	  Looks a set of values up in a segment: by arithmetic, by binary search, or by a sweep of the
 *	  whole dictionary.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "query/request/codes.h"
#include "query/request/time_pieces.h"
#include "segment/column/dictionary.h"
#include "segment/image.h"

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

static bool
test_values(Lookup *lookup, uint64 first, uint32 count, bool *passed)
{
	Datum values[SWEEP_BATCH_VALUES];

	if (!read_values(lookup, first, count, values))
		return false;
	for (uint32 i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		passed[i] = gbm_value_set_contains(lookup->set, values[i]) == GBM_YES;
	}
	return true;
}

/* The same for a pattern, which is tried only on the strings that its needle does not rule out. */
static bool
search_values(Lookup *lookup, const GbmNeedle *needle, uint64 first, uint32 count, bool *passed)
{
	GbmValueSet *set = lookup->set;
	uint32 starts[SWEEP_BATCH_VALUES + 1];
	bool passes_without = (needle->result_without == set->wanted) != set->inverted;
	const char *images =
		gbm_dictionary_images(lookup->view->index, set->type, lookup->column, first, count, starts);

	CHECK_FOR_INTERRUPTS();
	if (!gbm_reader_check(lookup->reader, lookup->view, images != NULL))
		return false;
	gbm_needle_search(needle, images, starts, count, passed);
	for (uint32 i = 0; i < count; i++)
	{
		uint32 nbytes = starts[i + 1] - starts[i];

		if (!passed[i])
		{
			passed[i] = passes_without;
			continue;
		}

		char *space = palloc(gbm_image_value_bytes(set->type, nbytes));
		Datum value =
			gbm_image_to_value(set->type, images + (starts[i] - starts[0]), nbytes, &space);

		passed[i] = gbm_value_set_contains(set, value) == GBM_YES;
	}
	return true;
}

/* Tests every value.  Unlike the other methods, this one has seen to set->inverted. */
static GbmRanges
sweep_values(Lookup *lookup)
{
	uint64 value_bytes = lookup->column->dictionary.nbytes / lookup->nvalues + 1;
	uint32 batch = Min(SWEEP_BATCH_BYTES / value_bytes + 1, SWEEP_BATCH_VALUES);
	const GbmNeedle *needle =
		lookup->set->kind == GBM_SET_FUNCTION ? gbm_function_needle(lookup->set->function) : NULL;
	bool passed[SWEEP_BATCH_VALUES];
	GbmRanges codes = {0};

	for (uint64 first = 0; first < lookup->nvalues; first += batch)
	{
		uint32 count = Min(batch, lookup->nvalues - first);
		MemoryContext caller = MemoryContextSwitchTo(lookup->scratch);
		bool is_read = needle != NULL ? search_values(lookup, needle, first, count, passed)
		                              : test_values(lookup, first, count, passed);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(lookup->scratch);
		for (uint32 i = 0; is_read && i < count; i++)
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

/* For a function of a time's fields, whose result is the label of each piece. */
static void
look_up_pieces(const Lookup *lookup, GbmKeyDictionary *dictionary, GbmSetCodes *codes)
{
	GbmValueSet *set = lookup->set;
	GbmCodePieces pieces;
	uint64 start = 0;

	if (set->cutter == NULL)
	{
		set->cutter = palloc0(sizeof(GbmTimeCutter));
		set->cutter->bucket = set->bucket;
	}
	if (!gbm_cut_times(set->cutter, dictionary, (GbmCodeRange){0, PG_UINT64_MAX}, GBM_MAX_PIECES,
	                   &pieces))
	{
		gbm_ranges_add(&codes->undecided, 0, lookup->nvalues - 1);
		return;
	}
	for (uint32 i = 0; i < pieces.count; i++)
	{
		uint64 end = i + 1 < pieces.count ? pieces.starts[i + 1] - pieces.base : lookup->nvalues;

		if (start < end && !pieces.values[i].isnull &&
		    DatumGetBool(pieces.values[i].value) == set->wanted)
			gbm_ranges_add(&codes->sure, start, end - 1);
		start = end;
	}
}

static void
look_up(Lookup *lookup, GbmColumnRef ref, int segment, GbmSetCodes *codes)
{
	GbmValueSet *set = lookup->set;
	bool inverted = set->inverted;

	if (set->kind == GBM_SET_KEYS || set->bucket != NULL)
	{
		GbmKeyDictionary dictionary;

		gbm_key_dictionary_init(&dictionary, lookup->reader, ref, segment);
		if (set->bucket != NULL)
			look_up_pieces(lookup, &dictionary, codes);
		else
			*codes = (GbmSetCodes){.sure = look_up_keys(&dictionary, &set->keys),
			                       .undecided = look_up_keys(&dictionary, &set->undecided_keys)};
		gbm_key_dictionary_end(&dictionary);
	}
	else if (set->kind == GBM_SET_FUNCTION && !gbm_codes_can_be_swept(lookup->column))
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

static bool
keys_agree(const GbmScaling *a, const GbmScaling *b)
{
	return a->state == b->state && a->scale == b->scale && a->tag_bits == b->tag_bits &&
	       a->min_display == b->min_display && a->max_display == b->max_display &&
	       a->nstrays == 0 && b->nstrays == 0;
}

bool
gbm_codes_agree(const GbmSegmentColumn *a, const GbmSegmentColumn *b)
{
	return a->dictionary.nbytes == 0 && b->dictionary.nbytes == 0 && a->ncodes == b->ncodes &&
	       a->min_key == b->min_key && keys_agree(&a->scaling, &b->scaling);
}

const GbmSetCodes *
gbm_codes_of_set(GbmReader *reader, GbmColumnRef ref, int segment, GbmValueSet *set)
{
	const GbmView *view = reader->views[ref.index];
	const GbmSegmentColumn *column = &view->segments[segment].columns[ref.column];

	/* Whoever asks goes on to work in proportion to the answer, for each segment. */
	CHECK_FOR_INTERRUPTS();
	if (set->codes == NULL || set->codes_generation != reader->codes_generation)
	{
		set->codes =
			MemoryContextAllocZero(reader->codes_context, view->nsegments * sizeof(GbmSetCodes *));
		set->codes_generation = reader->codes_generation;
		set->cutter = NULL;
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
