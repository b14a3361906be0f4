/*
 * codes.c
 *	  Looks a set of values up in a segment: by arithmetic, by binary search, by a sweep of the
 *	  whole dictionary, or by an engine's search of it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "query/request/codes.h"
#include "query/request/search.h"
#include "query/request/time_pieces.h"
#include "segment/column/dictionary.h"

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

static MemoryContext
make_scratch(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "gpubitmap values", ALLOCSET_DEFAULT_SIZES);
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

static uint32
batch_values(const Lookup *lookup)
{
	uint64 value_bytes = lookup->column->dictionary.nbytes / lookup->nvalues + 1;

	return Min(SWEEP_BATCH_BYTES / value_bytes + 1, SWEEP_BATCH_VALUES);
}

static inline bool
has_bit(const uint64 *bits, uint64 code)
{
	return (bits[code / 64] >> code % 64 & 1) != 0;
}

/*
 * Tests some consecutive values, or only those of them that are chosen, and adds the codes of those
 * for which the set gives an answer.
 */
static void
test_values(Lookup *lookup, uint64 first, uint32 count, const uint64 *chosen, GbmAnswer answer,
            GbmRanges *codes)
{
	MemoryContext caller = MemoryContextSwitchTo(lookup->scratch);
	Datum values[SWEEP_BATCH_VALUES];
	bool passed[SWEEP_BATCH_VALUES];
	bool is_read = read_values(lookup, first, count, values);

	for (uint32 i = 0; is_read && i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		passed[i] = (chosen == NULL || has_bit(chosen, first + i)) &&
		            gbm_value_set_contains(lookup->set, values[i]) == answer;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(lookup->scratch);
	for (uint32 i = 0; is_read && i < count; i++)
	{
		if (passed[i])
			gbm_ranges_add(codes, first + i, first + i);
	}
}

/* Tests every value.  Unlike the methods above, this one has seen to set->inverted. */
static GbmRanges
sweep_values(Lookup *lookup)
{
	uint32 batch = batch_values(lookup);
	GbmRanges codes = {0};

	for (uint64 first = 0; first < lookup->nvalues; first += batch)
		test_values(lookup, first, Min(batch, lookup->nvalues - first), NULL, GBM_YES, &codes);
	return codes;
}

/* The first code from this one on whose bit is set, or else the number of values. */
static uint64
next_bit(const Lookup *lookup, const uint64 *bits, uint64 code)
{
	for (; code < lookup->nvalues; code = (code | 63) + 1)
	{
		uint64 rest = bits[code / 64] >> code % 64;

		if (rest != 0)
			return Min(code + pg_rightmost_one_pos64(rest), lookup->nvalues);
	}
	return lookup->nvalues;
}

/* Doubted values that lie close together are read together. */
static GbmRanges
test_doubted_values(Lookup *lookup, const GbmPatternSearch *search, const uint64 *doubted)
{
	GbmAnswer answer = gbm_set_holds_matches(lookup->set, search) ? GBM_YES : GBM_NO;
	uint32 batch = batch_values(lookup);
	GbmRanges codes = {0};

	for (uint64 next = next_bit(lookup, doubted, 0); next < lookup->nvalues;)
	{
		uint64 first = next;
		uint64 last;

		do
		{
			last = next;
			next = next_bit(lookup, doubted, last + 1);
		} while (next < Min(lookup->nvalues, first + batch) && next - last <= PROBE_COST_IN_VALUES);
		test_values(lookup, first, last - first + 1, doubted, answer, &codes);
	}
	return codes;
}

/* The codes of the strings that match. */
static GbmRanges
search_values(Lookup *lookup, GbmColumnRef ref, int segment, const GbmPatternSearch *search)
{
	const GbmRanges *doubted = gbm_doubted_matches(lookup->reader, ref, segment, lookup->set);

	if (search->deciding == NIL)
		return *doubted;

	uint64 *bits = gbm_search_dictionary(lookup->reader, ref, segment, search->deciding);
	GbmRanges codes = {0};

	for (uint64 code = 0; (code = next_bit(lookup, bits, code)) < lookup->nvalues; code++)
		gbm_ranges_add(&codes, code, code);
	pfree(bits);
	return doubted->count > 0 ? gbm_ranges_union(&codes, doubted) : codes;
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
	const GbmPatternSearch *search = gbm_search_of_set(set, lookup->column);
	bool inverted = set->inverted;

	if (search != NULL)
	{
		codes->sure = search_values(lookup, ref, segment, search);
		inverted = !gbm_set_holds_matches(set, search);
	}
	else if (set->kind == GBM_SET_KEYS || set->bucket != NULL)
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

		lookup->scratch = make_scratch();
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

const GbmPatternSearch *
gbm_search_of_set(GbmValueSet *set, const GbmSegmentColumn *column)
{
	return set->kind == GBM_SET_FUNCTION && column->ncodes >= GBM_MIN_SEARCHED_VALUES
	           ? gbm_function_search(set->function)
	           : NULL;
}

static bool
is_current(const GbmReader *reader, const GbmValueSet *set)
{
	return set->codes != NULL && set->codes_generation == reader->codes_generation;
}

static void
make_current(const GbmReader *reader, const GbmView *view, GbmValueSet *set)
{
	if (is_current(reader, set))
		return;
	set->codes =
		MemoryContextAllocZero(reader->codes_context, view->nsegments * sizeof(GbmSetCodes *));
	set->codes_generation = reader->codes_generation;
	set->doubted_matches = NULL;
	set->cutter = NULL;
}

bool
gbm_set_was_sought(const GbmReader *reader, int segment, const GbmValueSet *set)
{
	return is_current(reader, set) && set->doubted_matches != NULL &&
	       set->doubted_matches[segment] != NULL;
}

const GbmRanges *
gbm_doubted_matches(GbmReader *reader, GbmColumnRef ref, int segment, GbmValueSet *set)
{
	if (gbm_set_was_sought(reader, segment, set))
		return set->doubted_matches[segment];

	MemoryContext caller = MemoryContextSwitchTo(reader->codes_context);
	const GbmView *view = reader->views[ref.index];
	const GbmSegmentColumn *column = &view->segments[segment].columns[ref.column];
	const GbmPatternSearch *search = gbm_search_of_set(set, column);
	GbmRanges *codes = palloc0(sizeof(GbmRanges));

	make_current(reader, view, set);
	if (set->doubted_matches == NULL)
		set->doubted_matches = palloc0(view->nsegments * sizeof(GbmRanges *));
	if (search->doubting != NIL)
	{
		Lookup lookup = {reader, view, column, column->ncodes, set, make_scratch()};
		uint64 *doubted = gbm_search_dictionary(reader, ref, segment, search->doubting);

		*codes = test_doubted_values(&lookup, search, doubted);
		pfree(doubted);
		MemoryContextDelete(lookup.scratch);
	}
	MemoryContextSwitchTo(caller);
	return set->doubted_matches[segment] = codes;
}

const GbmSetCodes *
gbm_codes_of_set(GbmReader *reader, GbmColumnRef ref, int segment, GbmValueSet *set)
{
	const GbmView *view = reader->views[ref.index];
	const GbmSegmentColumn *column = &view->segments[segment].columns[ref.column];

	/* Whoever asks goes on to work in proportion to the answer, for each segment. */
	CHECK_FOR_INTERRUPTS();
	make_current(reader, view, set);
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
