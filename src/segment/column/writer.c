/*
 * writer.c
 *	  Takes a column from keys to codes, and has an engine encode them.
 */
#include "postgres.h"

#include "segment/column/coding.h"
#include "segment/column/encoder.h"
#include "segment/column/outliers.h"
#include "segment/column/ranking.h"
#include "segment/column/scaler.h"
#include "segment/column/writer.h"
#include "segment/options.h"

/* Up to this span of keys, a bit for each possible key counts them faster than a sort would. */
#define COUNTABLE_SPAN(nentries) (32 * (uint64) (nentries))

/* Gives NULLs a key that some value has, so that later passes need not tell them apart. */
static void
disguise_nulls(GbmEntries *entries)
{
	const uint8 *first = memchr(entries->marks, GBM_MARK_VALUE, entries->count);
	uint64 key = entries->slots[first - entries->marks];

	for (uint32 i = 0; i < entries->count; i++)
		if (entries->marks[i] != GBM_MARK_VALUE)
			entries->slots[i] = key;
}

static void
widen_key_range(const GbmEntries *entries, GbmSegmentColumn *column)
{
	uint64 min_key = column->min_key;
	uint64 max_key = column->max_key;

	for (uint32 i = 0; i < entries->count; i++)
	{
		min_key = Min(min_key, entries->slots[i]);
		max_key = Max(max_key, entries->slots[i]);
	}
	column->min_key = min_key;
	column->max_key = max_key;
}

/* Also disguises the NULLs.  False if the column has no value. */
static bool
find_key_range(GbmPieces *pieces, GbmSegmentColumn *column)
{
	bool found = false;

	for (int piece = 0; piece < pieces->count; piece++)
	{
		GbmEntries *entries = gbm_pieces_load(pieces, piece);

		if (pieces->each[piece].nvalues == 0)
			continue;
		if (pieces->each[piece].nvalues < entries->count)
		{
			disguise_nulls(entries);
			gbm_pieces_keep(pieces);
		}
		if (!found)
			column->min_key = PG_UINT64_MAX;
		found = true;
		widen_key_range(entries, column);
	}
	return found;
}

/* Returns how many keys are new.  It stops once that is all of those that are missing. */
static uint32
note_keys(const GbmEntries *entries, uint64 min_key, uint64 *seen, uint64 nmissing)
{
	const uint64 *slots = entries->slots;
	uint32 nnew = 0;

	for (uint32 i = 0, count = entries->count; i < count && nnew < nmissing; i++)
	{
		uint64 offset = slots[i] - min_key;
		uint64 word = seen[offset / 64];

		nnew += (~word >> (offset % 64)) & 1;
		seen[offset / 64] = word | UINT64CONST(1) << (offset % 64);
	}
	return nnew;
}

static uint32
count_distinct_keys(GbmPieces *pieces, uint64 min_key, uint64 max_key)
{
	uint64 nkeys = max_key - min_key + 1;
	uint64 *seen = palloc0((nkeys / 64 + 1) * sizeof(uint64));
	uint32 ndistinct = 0;

	for (int piece = 0; piece < pieces->count && ndistinct < nkeys; piece++)
		if (pieces->each[piece].nvalues > 0)
			ndistinct +=
				note_keys(gbm_pieces_load(pieces, piece), min_key, seen, nkeys - ndistinct);
	pfree(seen);
	return ndistinct;
}

static bool
is_countable(const GbmKeyType *type, const GbmPieces *pieces, const GbmSegmentColumn *column)
{
	uint64 span = column->max_key - column->min_key;

	return type->kind == GBM_KEY_INTEGER && !type->is_array &&
	       span < COUNTABLE_SPAN(column->nentries) && span / 8 < pieces->memory_bytes / 2;
}

static uint64
ranked_key(void *ranking, uint64 rank)
{
	return gbm_ranking_key(ranking, rank);
}

static bool
has_outliers(const GbmKeyType *type, const GbmSegmentColumn *column, GbmColumnRanking *ranking)
{
	GbmSortedKeys keys = {.at = ranked_key,
	                      .argument = ranking,
	                      .last_rank = column->ndistinct - 1,
	                      .first_key = column->min_key,
	                      .last_key = column->max_key};

	return gbm_drop_outliers(type, &keys) > 0;
}

static GbmCoding
choose_coding(const GbmColumnWriter *writer, const GbmKeyType *type, GbmPieces *pieces,
              const GbmSegmentColumn *column)
{
	return gbm_coding_choose(type, gbm_option_encoding(writer->caller.index), column, pieces);
}

static GbmCoding
code_keys(GbmColumnWriter *writer, GbmKeyType *type, GbmPieces *pieces, GbmSegmentColumn *column)
{
	GbmColumnRanking *ranking = NULL;
	bool has_values = find_key_range(pieces, column);

	column->nentries = gbm_pieces_total(pieces).nentries;
	if (!has_values)
		return choose_coding(writer, type, pieces, column);
	if (!is_countable(type, pieces, column))
		ranking = gbm_ranking_make(&writer->caller, type, pieces);
	column->ndistinct = ranking ? ranking->ndistinct
	                            : count_distinct_keys(pieces, column->min_key, column->max_key);

	GbmCoding coding = choose_coding(writer, type, pieces, column);

	/* Keys that were counted without a ranking lie so close together that none is an outlier. */
	if (coding.by_offset && ranking && has_outliers(type, column, ranking))
		coding.by_offset = false;
	if (!coding.by_offset)
		gbm_ranking_apply(ranking ? ranking : gbm_ranking_make(&writer->caller, type, pieces),
		                  writer->bundle);
	else if (ranking)
		gbm_ranking_free(ranking);
	return coding;
}

static GbmCoding
code_images(GbmColumnWriter *writer, GbmKeyType *type, GbmPieces *pieces, GbmSegmentColumn *column)
{
	GbmColumnRanking *ranking = gbm_ranking_make(&writer->caller, type, pieces);

	column->nentries = gbm_pieces_total(pieces).nentries;
	column->ndistinct = ranking->ndistinct;
	gbm_ranking_apply(ranking, writer->bundle);
	return choose_coding(writer, type, pieces, column);
}

static void
subtract_key(GbmEntries *entries, uint64 key)
{
	uint64 *slots = entries->slots;

	for (uint32 i = 0, count = entries->count; i < count; i++)
		slots[i] -= key;
}

static void
code_nulls(GbmEntries *entries, uint64 ncodes)
{
	for (uint32 i = 0; i < entries->count; i++)
		if (entries->marks[i] != GBM_MARK_VALUE)
			entries->slots[i] = entries->marks[i] == GBM_MARK_NULL_ROW ? GBM_NULL_CODE : ncodes - 1;
}

static void
encode(GbmColumnWriter *writer, GbmPieces *pieces, GbmCodes codes, uint64 first_key)
{
	GbmEncoder *encoder = gbm_encoder_begin(&writer->caller, pieces, codes, writer->bundle);

	for (int piece = 0; piece < pieces->count; piece++)
	{
		GbmEntries *entries = gbm_pieces_load(pieces, piece);

		if (first_key != 0)
			subtract_key(entries, first_key);
		if (pieces->each[piece].nvalues < entries->count)
			code_nulls(entries, codes.ncodes);
		gbm_encoder_add(encoder, entries);
	}
}

GbmSegmentColumn
gbm_column_write(GbmColumnWriter *writer, GbmKeyType *type, GbmPieces *pieces, uint32 nrows)
{
	GbmSegmentColumn column = {0};
	GbmKeyType integers = {.kind = GBM_KEY_INTEGER};

	if (type->is_scalable)
		column.scaling = gbm_scale_column(type, pieces, writer->bundle);
	if (gbm_column_is_scaled(&column))
		type = &integers;
	column.strays = gbm_bundle_end_blob(writer->bundle);

	GbmCoding coding = gbm_key_is_fixed(type) ? code_keys(writer, type, pieces, &column)
	                                          : code_images(writer, type, pieces, &column);

	column.dictionary = gbm_bundle_end_blob(writer->bundle);
	column.nnulls = gbm_pieces_total(pieces).nnulls;
	column.encoding = coding.encoding;
	column.ncodes = coding.by_offset ? column.max_key - column.min_key + 1
	                                 : (uint64) column.ndistinct + type->is_array;
	encode(writer, pieces,
	       (GbmCodes){.encoding = column.encoding, .nrows = nrows, .ncodes = column.ncodes},
	       coding.by_offset ? column.min_key : 0);
	column.bitmaps = gbm_bundle_end_blob(writer->bundle);
	return column;
}
