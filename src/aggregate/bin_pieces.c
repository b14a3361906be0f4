/*
 * bin_pieces.c
 *	  Bisection over the codes of a binned column.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "aggregate/bin_pieces.h"
#include "segment/column/scaled_values.h"

/* What is the same for all the codes of a piece. */
typedef struct Outcome
{
	bool is_safe;
	int sign; /* of the column's value: tiny ones that are not safe lie between the signs */
	Datum bin;
} Outcome;

typedef struct Walk
{
	const GbmBin *bin;
	GbmFunction *function;
	GbmKeyDictionary *dictionary;
	const GbmKeyType *type;
	int16 typlen; /* of the bin */
	bool typbyval;
} Walk;

static Outcome
outcome_at(const Walk *walk, uint64 code)
{
	const GbmKeyDictionary *dictionary = walk->dictionary;
	const GbmSegmentColumn *column = dictionary->column;
	bool isnull = false;
	Datum value;

	if (!gbm_reader_check(
			dictionary->reader, dictionary->view,
			gbm_dictionary_values(dictionary->view->index, walk->type, column, code, 1, &value)))
		return (Outcome){0};

	double number = gbm_bin_number(walk->bin, value);

	if (!gbm_bin_is_safe(walk->bin, number, column->scaling.scale))
		return (Outcome){0};
	return (Outcome){true, (number > 0) - (number < 0),
	                 gbm_function_call(walk->function, value, &isnull)};
}

/* The last code of the piece that begins at start.  It is probably as wide as the one before. */
static uint64
find_end(const Walk *walk, uint64 start, uint64 last, uint64 likely_width)
{
	Outcome first = outcome_at(walk, start);
	uint64 guesses[] = {start + likely_width - 1, start + likely_width, start + 2 * likely_width};
	uint64 inside = start;

	for (size_t i = 0; first.is_safe && inside < last; i++)
	{
		uint64 code = i < lengthof(guesses) ? guesses[i] : last - (last - inside) / 2;

		if (code <= inside || code > last)
			continue;

		Outcome other = outcome_at(walk, code);

		if (other.is_safe && other.sign == first.sign &&
		    datum_image_eq(other.bin, first.bin, walk->typbyval, walk->typlen))
			inside = code;
		else
			last = code - 1;
	}
	return inside;
}

/* A numeric that has more decimals than its segment's scale may lie anywhere among the others. */
static GbmRanges
stray_codes(GbmKeyDictionary *dictionary)
{
	GbmRanges codes = {0};
	GbmCodeRange found;
	uint64 *keys;

	if (dictionary->column->scaling.nstrays == 0 ||
	    !gbm_reader_check(dictionary->reader, dictionary->view,
	                      gbm_stray_keys(dictionary->view->index, dictionary->column, &keys)))
		return codes;
	for (uint32 i = 0; i < dictionary->column->scaling.nstrays; i++)
	{
		if (gbm_key_dictionary_find(dictionary, keys[i], keys[i], &found) &&
		    (codes.count == 0 || found.first >= codes.items[codes.count - 1].first))
			gbm_ranges_add(&codes, found.first, found.last);
	}
	return codes;
}

/* A piece may end at the last code, or else before the next stray.  A stray stands alone. */
static uint64
furthest_end(const GbmRanges *strays, uint64 start, uint64 ncodes)
{
	uint32 next = gbm_ranges_seek(strays, start);

	return next == strays->count ? ncodes - 1 : Max(start + 1, strays->items[next].first) - 1;
}

bool
gbm_cut_bins(const GbmBin *bin, GbmFunction *function, Oid result_type,
             GbmKeyDictionary *dictionary, uint32 max_pieces, GbmCodePieces *pieces)
{
	Walk walk = {bin, function, dictionary, gbm_scope_type(dictionary->reader->scope, bin->ref)};
	uint64 ncodes = dictionary->column->ncodes;

	if (!gbm_column_has_keys(walk.type, dictionary->column))
		return false;

	GbmRanges strays = stray_codes(dictionary);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap bins", ALLOCSET_DEFAULT_SIZES);
	StringInfoData starts;
	uint64 start = 0;
	uint64 width = 1;

	get_typlenbyval(result_type, &walk.typlen, &walk.typbyval);
	initStringInfo(&starts);
	*pieces = (GbmCodePieces){0};
	for (; start < ncodes && pieces->count < max_pieces; pieces->count++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		uint64 last = furthest_end(&strays, start, ncodes);

		CHECK_FOR_INTERRUPTS();
		width = start < last ? find_end(&walk, start, last, width) - start + 1 : 1;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		appendBinaryStringInfoNT(&starts, (const char *) &start, sizeof(start));
		start += width;
	}
	MemoryContextDelete(scratch);
	pieces->starts = (const uint64 *) starts.data;
	return start == ncodes;
}
