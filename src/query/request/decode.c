/*
 * decode.c
 *	  Computes values from keys, or reads them from a dictionary in the order of their codes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "query/request/decode.h"
#include "segment/column/dictionary.h"
#include "segment/column/scaled_values.h"
#include "storage/page.h"

#define SCALED_BATCH 256

/* One read of a dictionary takes in up to this many codes, and about this many bytes. */
#define MAX_READ_CODES 512
#define MAX_READ_BYTES 65536

StaticAssertDecl(sizeof(Datum) == sizeof(uint64), "a value takes the place of its code");

typedef struct Decoding
{
	GbmReader *reader;
	const GbmView *view;
	const GbmKeyType *type;
	const GbmSegmentColumn *column;
	GbmCodeRun run;
	GbmValueSpace *space;
} Decoding;

/* The distinct codes of a run. */
typedef struct CodeSet
{
	uint64 *words;  /* a bit for each code */
	uint32 *before; /* for each word, the members in earlier ones */
	uint32 *codes;  /* ascending */
	uint32 count;
} CodeSet;

/* The highest number cannot be a code, since it stands for NULL. */
bool
gbm_decodes_from_keys(const GbmKeyType *type, const GbmSegmentColumn *column)
{
	return gbm_column_has_keys(type, column) && column->max_key - column->min_key < GBM_NULL_CODE;
}

uint32
gbm_parts_decoded_column(GbmRequestParts *parts, int column)
{
	const GbmSegmentColumn *stored = &parts->segment->columns[column];
	uint32 place = gbm_parts_column(parts, column, 1);

	if (stored->dictionary.nbytes == 0 ||
	    !gbm_decodes_from_keys(&parts->reader->scope->indexes[0]->types[column], stored))
		return place;
	gbm_parts_add_keys(parts, column);

	GbmTerm key = {.op = GBM_TERM_KEY, .operand = place, .constant = 0 - stored->min_key};
	GbmColumn keys = {.ncodes = stored->max_key - stored->min_key + 1,
	                  .bitmaps = GBM_NONE,
	                  .keys = GBM_NONE,
	                  .first_term = gbm_part_append(&parts->terms, &key, sizeof(key), 1),
	                  .nterms = 1};

	return gbm_part_append(&parts->columns, &keys, sizeof(keys), 1);
}

static bool
can_go_on(const Decoding *decoding)
{
	CHECK_FOR_INTERRUPTS();
	return decoding->reader->expired == NULL &&
	       decoding->space->nbytes <= decoding->space->max_bytes;
}

/* Damaged slices can spell a code that is too high. */
static void
mark_nulls(const Decoding *decoding, uint64 ncodes)
{
	GbmCodeRun run = decoding->run;

	for (Size at = 0; at < run.nrows * run.stride; at += run.stride)
	{
		run.isnull[at] = run.items[at] == GBM_NULL_CODE;
		if (run.isnull[at])
			run.items[at] = 0;
		else if (run.items[at] >= ncodes)
			gbm_corrupted(decoding->view->index, "A row has a code that stands for no value.");
	}
}

static void
decode_fixed(const Decoding *decoding)
{
	GbmCodeRun run = decoding->run;
	uint64 min_key = decoding->column->min_key;

	for (Size at = 0; at < run.nrows * run.stride; at += run.stride)
		run.items[at] = gbm_key_to_datum(decoding->type, min_key + run.items[at]);
}

static void
decode_scaled(const Decoding *decoding)
{
	GbmCodeRun run = decoding->run;
	Size end = run.nrows * run.stride;
	MemoryContext caller = MemoryContextSwitchTo(decoding->space->context);

	for (Size at = 0; at < end && can_go_on(decoding);)
	{
		Size places[SCALED_BATCH];
		uint64 keys[SCALED_BATCH];
		Datum values[SCALED_BATCH];
		uint32 count = 0;

		for (; at < end && count < SCALED_BATCH; at += run.stride)
		{
			if (run.isnull[at])
				continue;
			places[count] = at;
			keys[count++] = decoding->column->min_key + run.items[at];
		}
		if (!gbm_reader_check(
				decoding->reader, decoding->view,
				gbm_scaled_values(decoding->view->index, decoding->column, keys, count, values)))
			break;
		for (uint32 i = 0; i < count; i++)
		{
			run.items[places[i]] = values[i];
			decoding->space->nbytes += MAXALIGN(
				Max(datumGetSize(values[i], false, -1), VARHDRSZ + GBM_DECIMAL_IMAGE_BYTES));
		}
	}
	MemoryContextSwitchTo(caller);
}

static CodeSet
collect_codes(GbmCodeRun run, uint64 ncodes)
{
	uint32 nwords = ncodes / 64 + 1;
	CodeSet set = {.words = palloc0(nwords * sizeof(uint64)),
	               .before = palloc(nwords * sizeof(uint32)),
	               .codes = palloc(Min(run.nrows, ncodes) * sizeof(uint32))};

	for (Size at = 0; at < run.nrows * run.stride; at += run.stride)
		set.words[run.items[at] / 64] |= (uint64) !run.isnull[at] << run.items[at] % 64;
	for (uint32 i = 0; i < nwords; i++)
	{
		set.before[i] = set.count;
		for (uint64 bits = set.words[i]; bits != 0; bits &= bits - 1)
			set.codes[set.count++] = 64 * i + pg_rightmost_one_pos64(bits);
	}
	return set;
}

static uint32
rank_of(const CodeSet *set, uint64 code)
{
	return set->before[code / 64] +
	       pg_popcount64(set->words[code / 64] & ((UINT64CONST(1) << code % 64) - 1));
}

/* Reads the stretch of the dictionary that these ascending codes span, and keeps their values. */
static void
read_stretch(const Decoding *decoding, const uint32 *codes, uint32 count, Datum *values)
{
	const GbmKeyType *type = decoding->type;
	Datum read[MAX_READ_CODES];

	if (!gbm_reader_check(decoding->reader, decoding->view,
	                      gbm_dictionary_values(decoding->view->index, type, decoding->column,
	                                            codes[0], codes[count - 1] - codes[0] + 1, read)))
		return;

	Size nbytes = 0;

	for (uint32 i = 0; i < count; i++)
	{
		values[i] = read[codes[i] - codes[0]];
		nbytes += type->typbyval ? 0 : MAXALIGN(datumGetSize(values[i], false, type->typlen));
	}
	if (type->typbyval)
		return;

	char *next = MemoryContextAllocHuge(decoding->space->context, nbytes);

	decoding->space->nbytes += nbytes;
	for (uint32 i = 0; i < count; i++)
	{
		Size length = datumGetSize(values[i], false, type->typlen);

		values[i] = PointerGetDatum(memcpy(next, DatumGetPointer(values[i]), length));
		next += MAXALIGN(length);
	}
}

static void
read_values(const Decoding *decoding, const CodeSet *set, Datum *values)
{
	const GbmSegmentColumn *column = decoding->column;
	uint32 max_span =
		Min(MAX_READ_CODES, MAX_READ_BYTES * column->ncodes / (column->dictionary.nbytes + 1));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap dictionary", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const uint32 *codes = set->codes;

	for (uint32 first = 0, end = 1; first < set->count && can_go_on(decoding); first = end++)
	{
		while (end < set->count && codes[end] - codes[end - 1] <= GBM_DECODE_MAX_GAP + 1 &&
		       codes[end] - codes[first] < max_span)
			end++;
		read_stretch(decoding, codes + first, end - first, values + first);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Each distinct value is read once, and the rows that have it share one copy. */
static void
decode_by_dictionary(const Decoding *decoding)
{
	GbmCodeRun run = decoding->run;
	CodeSet set = collect_codes(run, decoding->column->ncodes);
	Datum *values = palloc0(set.count * sizeof(Datum));

	read_values(decoding, &set, values);
	for (Size at = 0; at < run.nrows * run.stride; at += run.stride)
	{
		if (!run.isnull[at])
			run.items[at] = values[rank_of(&set, run.items[at])];
	}
	pfree(values);
	pfree(set.codes);
	pfree(set.before);
	pfree(set.words);
}

void
gbm_decode(GbmReader *reader, int segment, int column, GbmCodeRun run, GbmValueSpace *space)
{
	const GbmSegmentColumn *stored = &reader->views[0]->segments[segment].columns[column];
	const GbmKeyType *type = &reader->scope->indexes[0]->types[column];
	Decoding decoding = {reader, reader->views[0], type, stored, run, space};
	bool has_keys = gbm_decodes_from_keys(type, stored);

	if (!can_go_on(&decoding))
		return;
	mark_nulls(&decoding, has_keys ? stored->max_key - stored->min_key + 1 : stored->ncodes);
	if (!has_keys)
		decode_by_dictionary(&decoding);
	else if (gbm_key_is_fixed(type))
		decode_fixed(&decoding);
	else
		decode_scaled(&decoding);
}
