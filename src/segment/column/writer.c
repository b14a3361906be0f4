/*
 * writer.c
 *	  Takes a column from keys to codes, and has an engine encode them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "segment/column/coding.h"
#include "segment/column/outliers.h"
#include "segment/column/ranking.h"
#include "segment/column/scaler.h"
#include "segment/column/writer.h"
#include "segment/options.h"

/* Up to this span of keys, a bit for each possible key counts them faster than a sort would. */
#define COUNTABLE_SPAN(nentries) (32 * (uint64) (nentries))

/* Returns the number of entries that hold a value. */
static uint32
count_marks(const GbmEntries *entries, GbmSegmentColumn *column)
{
	const uint8 *marks = entries->marks;
	uint32 nvalues = 0;
	uint32 nnulls = 0;

	for (uint32 i = 0; i < entries->count; i++)
	{
		nvalues += marks[i] == GBM_MARK_VALUE;
		nnulls += marks[i] == GBM_MARK_NULL_ROW;
	}
	column->nnulls = nnulls;
	return nvalues;
}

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
find_key_range(const GbmEntries *entries, GbmSegmentColumn *column)
{
	uint64 min_key = PG_UINT64_MAX;
	uint64 max_key = 0;

	for (uint32 i = 0; i < entries->count; i++)
	{
		min_key = Min(min_key, entries->slots[i]);
		max_key = Max(max_key, entries->slots[i]);
	}
	column->min_key = min_key;
	column->max_key = max_key;
}

static uint32
count_distinct_keys(const GbmEntries *entries, uint64 min_key, uint64 max_key)
{
	size_t nwords = (max_key - min_key) / 64 + 1;
	uint64 *seen = palloc0(nwords * sizeof(uint64));

	for (uint32 i = 0; i < entries->count; i++)
	{
		uint64 offset = entries->slots[i] - min_key;
		uint64 bit = UINT64CONST(1) << (offset % 64);

		/* With few keys, storing every time would make each step wait for the one before. */
		if (!(seen[offset / 64] & bit))
			seen[offset / 64] |= bit;
	}

	uint32 ndistinct = pg_popcount((const char *) seen, (int) (nwords * sizeof(uint64)));

	pfree(seen);
	return ndistinct;
}

typedef struct RankedKeys
{
	const GbmEntries *entries;
	const GbmRanking *ranking;
} RankedKeys;

static uint64
ranked_key(void *argument, uint64 rank)
{
	const RankedKeys *ranked = argument;

	return ranked->entries->slots[ranked->ranking->firsts[rank]];
}

static bool
has_outliers(const GbmKeyType *type, const GbmSegmentColumn *column, RankedKeys ranked)
{
	GbmSortedKeys keys = {.at = ranked_key,
	                      .argument = &ranked,
	                      .last_rank = column->ndistinct - 1,
	                      .first_key = column->min_key,
	                      .last_key = column->max_key};

	return gbm_drop_outliers(type, &keys) > 0;
}

static GbmCoding
code_keys(GbmColumnWriter *writer, GbmKeyType *type, GbmEntries *entries, GbmSegmentColumn *column)
{
	GbmRanking ranking = {0};

	find_key_range(entries, column);
	if (type->kind == GBM_KEY_INTEGER && !type->is_array &&
	    column->max_key - column->min_key < COUNTABLE_SPAN(entries->count))
		column->ndistinct = count_distinct_keys(entries, column->min_key, column->max_key);
	else
	{
		ranking = gbm_ranking_make(&writer->caller, type, entries);
		column->ndistinct = ranking.ndistinct;
	}

	GbmCoding coding =
		gbm_coding_choose(type, gbm_option_encoding(writer->caller.index), column, entries);

	/* Keys that were counted without a ranking lie so close together that none is an outlier. */
	if (coding.by_offset && ranking.ranks &&
	    has_outliers(type, column, (RankedKeys){entries, &ranking}))
		coding.by_offset = false;
	if (coding.by_offset)
	{
		uint64 min_key = column->min_key;

		gbm_ranking_free(&ranking);
		for (uint32 i = 0; i < entries->count; i++)
			entries->slots[i] -= min_key;
		return coding;
	}

	if (!ranking.ranks)
		ranking = gbm_ranking_make(&writer->caller, type, entries);
	gbm_ranking_apply(&ranking, entries, writer->bundle);
	return coding;
}

static void
code_nulls(GbmEntries *entries, uint64 ncodes)
{
	for (uint32 i = 0; i < entries->count; i++)
		if (entries->marks[i] != GBM_MARK_VALUE)
			entries->slots[i] = entries->marks[i] == GBM_MARK_NULL_ROW ? GBM_NULL_CODE : ncodes - 1;
}

static GbmCoding
code_column(GbmColumnWriter *writer, GbmKeyType *type, GbmEntries *entries,
            GbmSegmentColumn *column)
{
	uint32 nvalues = count_marks(entries, column);
	GbmCoding coding;

	if (nvalues > 0 && gbm_key_is_fixed(type))
	{
		if (nvalues < entries->count)
			disguise_nulls(entries);
		coding = code_keys(writer, type, entries, column);
	}
	else
	{
		if (nvalues > 0)
		{
			GbmRanking ranking = gbm_ranking_make(&writer->caller, type, entries);

			column->ndistinct = ranking.ndistinct;
			gbm_ranking_apply(&ranking, entries, writer->bundle);
		}
		coding =
			gbm_coding_choose(type, gbm_option_encoding(writer->caller.index), column, entries);
	}

	column->ncodes = coding.by_offset ? column->max_key - column->min_key + 1
	                                  : (uint64) column->ndistinct + type->is_array;
	if (nvalues < entries->count)
		code_nulls(entries, column->ncodes);
	return coding;
}

GbmSegmentColumn
gbm_column_write(GbmColumnWriter *writer, GbmKeyType *type, GbmEntries *entries, uint32 nrows)
{
	GbmSegmentColumn column = {.nentries = entries->count};
	GbmKeyType integers = {.kind = GBM_KEY_INTEGER};

	if (type->is_scalable)
		column.scaling = gbm_scale_column(type, entries, writer->bundle);
	if (gbm_column_is_scaled(&column))
		type = &integers;
	column.strays = gbm_bundle_end_blob(writer->bundle);
	column.encoding = code_column(writer, type, entries, &column).encoding;
	column.dictionary = gbm_bundle_end_blob(writer->bundle);
	CHECK_FOR_INTERRUPTS();

	GbmCodes codes = {
		.encoding = column.encoding,
		.nrows = nrows,
		.nentries = entries->count,
		.ncodes = column.ncodes,
		.codes = entries->slots,
		.positions = entries->rows,
	};

	gbm_dispatch_encode(&writer->caller, &codes);
	column.bitmaps = gbm_bundle_end_blob(writer->bundle);
	return column;
}
