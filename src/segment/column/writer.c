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
widen_key_range(GbmSegmentColumn *column, uint64 least, uint64 greatest)
{
	column->min_key = Min(column->min_key, least);
	column->max_key = Max(column->max_key, greatest);
}

static void
survey_piece(GbmPieces *pieces, int piece, GbmSegmentColumn *column)
{
	GbmEntries *entries = gbm_pieces_load(pieces, piece);
	uint64 least = PG_UINT64_MAX;
	uint64 greatest = 0;

	if (pieces->each[piece].nvalues == 0)
		return;
	if (pieces->each[piece].nvalues < entries->count)
	{
		disguise_nulls(entries);
		gbm_pieces_keep(pieces);
	}
	for (uint32 i = 0; i < entries->count; i++)
	{
		least = Min(least, entries->slots[i]);
		greatest = Max(greatest, entries->slots[i]);
	}
	widen_key_range(column, least, greatest);
}

/* Also disguises the NULLs.  False if the column has no value. */
static bool
find_key_range(GbmPieces *pieces, GbmSegmentColumn *column)
{
	column->min_key = PG_UINT64_MAX;
	for (int piece = 0; piece < pieces->count; piece++)
	{
		const GbmPiece *each = &pieces->each[piece];

		if (each->is_adopted)
			widen_key_range(column, each->packs.least, each->packs.greatest);
		else
			survey_piece(pieces, piece, column);
	}
	if (column->min_key <= column->max_key)
		return true;
	column->min_key = 0;
	return false;
}

/* Returns how many keys are new. */
static uint32
note_keys(GbmStretch stretch, uint64 min_key, uint64 *seen)
{
	uint32 nnew = 0;

	for (uint32 i = 0; i < stretch.count; i++)
	{
		uint64 offset = stretch.slots[i] - min_key;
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

	for (int piece = 0; piece < pieces->count; piece++)
	{
		const GbmPiece *each = &pieces->each[piece];

		for (uint32 done = 0; each->nvalues > 0 && done < each->nentries && ndistinct < nkeys;)
		{
			GbmStretch stretch = gbm_pieces_peek(pieces, piece, done);

			ndistinct += note_keys(stretch, min_key, seen);
			done += stretch.count;
		}
	}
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
	gbm_encode_column(
		&writer->caller, pieces,
		(GbmCodes){.encoding = column.encoding, .nrows = nrows, .ncodes = column.ncodes},
		coding.by_offset ? column.min_key : 0, writer->bundle);
	column.bitmaps = gbm_bundle_end_blob(writer->bundle);
	return column;
}
