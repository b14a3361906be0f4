/*
 * ranking.c
 *	  Builds dictionaries.
 *
 * An engine ranks keys and images.  Where the order is a comparison function's, the engine's
 * ranking still finds the distinct images, and only those are then sorted (value_order.h).  A
 * column of several pieces is ranked a piece at a time, and the results are merged (key_runs.h).
 */
#include "postgres.h"

#include "segment/column/dictionary.h"
#include "segment/column/ranking.h"
#include "segment/column/value_order.h"
#include "segment/image.h"

#define KEYS_PER_WRITE 1024

/* Makes a Datum of each distinct image.  They share one allocation with what they point to. */
static Datum *
distinct_values(const GbmKeyType *type, const GbmEntries *entries, const GbmRanking *ranking)
{
	size_t nbytes = MAXALIGN(ranking->ndistinct * sizeof(Datum));
	size_t total = nbytes;

	for (uint32 rank = 0; rank < ranking->ndistinct; rank++)
		total +=
			gbm_image_value_bytes(type, gbm_entries_image_bytes(entries, ranking->firsts[rank]));

	Datum *values = palloc(total);
	char *space = (char *) values + nbytes;

	for (uint32 rank = 0; rank < ranking->ndistinct; rank++)
	{
		uint32 image = ranking->firsts[rank];

		values[rank] = gbm_image_to_value(type, entries->bytes + entries->starts[image],
		                                  gbm_entries_image_bytes(entries, image), &space);
	}
	return values;
}

static void
rerank_by_comparison(GbmKeyType *type, const GbmEntries *entries, GbmRanking *ranking)
{
	Datum *values = distinct_values(type, entries, ranking);
	uint32 *order = gbm_order_values(type, values, ranking->ndistinct);
	uint32 *new_ranks = ranking->firsts;

	pfree(values);

	/*
	 * To save memory, order[] becomes the new firsts[], and the old firsts[] maps old ranks to new.
	 */
	for (uint32 rank = 0; rank < ranking->ndistinct; rank++)
	{
		uint32 old_rank = order[rank];

		order[rank] = ranking->firsts[old_rank];
		new_ranks[old_rank] = rank;
	}
	for (uint32 image = 0; image < entries->nimages; image++)
		ranking->ranks[image] = new_ranks[ranking->ranks[image]];
	pfree(new_ranks);
	ranking->firsts = order;
}

static uint32
count_ranked(const GbmKeyType *type, const GbmEntries *entries)
{
	return gbm_key_is_fixed(type) ? entries->count : entries->nimages;
}

static GbmRanking
rank_piece(GbmCaller *caller, GbmKeyType *type, const GbmEntries *entries)
{
	GbmValues values = {count_ranked(type, entries), gbm_key_is_fixed(type) ? entries->slots : NULL,
	                    entries->bytes, entries->starts};
	size_t nbytes = values.count * sizeof(uint32);
	GbmRanking ranking = {.ranks = gbm_allocate_array(CurrentMemoryContext, nbytes),
	                      .firsts = gbm_allocate_array(CurrentMemoryContext, nbytes)};

	gbm_dispatch_rank(caller, &values, &ranking);
	if (type->kind == GBM_KEY_COMPARED)
		rerank_by_comparison(type, entries, &ranking);
	return ranking;
}

static void
free_arrays(GbmRanking *ranking)
{
	pfree(ranking->ranks);
	pfree(ranking->firsts);
}

static GbmKeyRuns *
make_runs(GbmCaller *caller, GbmKeyType *type, GbmPieces *pieces)
{
	GbmKeyRuns *runs = gbm_key_runs_begin(type, pieces->spool);

	for (int piece = 0; piece < pieces->count; piece++)
	{
		const GbmEntries *entries = gbm_pieces_load(pieces, piece);

		if (pieces->each[piece].nvalues == 0)
			continue;

		GbmRanking ranking = rank_piece(caller, type, entries);

		gbm_key_runs_add(runs, piece, entries, &ranking, count_ranked(type, entries));
		free_arrays(&ranking);
		if (!gbm_key_is_fixed(type))
		{
			gbm_pieces_keep(pieces);
			gbm_entries_free_images(&pieces->entries);
		}
	}
	return runs;
}

GbmColumnRanking *
gbm_ranking_make(GbmCaller *caller, GbmKeyType *type, GbmPieces *pieces)
{
	GbmColumnRanking *ranking = palloc0(sizeof(GbmColumnRanking));

	ranking->type = type;
	ranking->pieces = pieces;
	if (pieces->count > 1)
	{
		ranking->runs = make_runs(caller, type, pieces);
		ranking->ndistinct = gbm_key_runs_merge(ranking->runs);
		return ranking;
	}

	const GbmEntries *entries = gbm_pieces_load(pieces, 0);

	if (pieces->each[0].nvalues > 0)
		ranking->lone = rank_piece(caller, type, entries);
	ranking->ndistinct = ranking->lone.ndistinct;
	return ranking;
}

uint64
gbm_ranking_key(const GbmColumnRanking *ranking, uint32 rank)
{
	if (ranking->runs)
		return gbm_key_runs_key(ranking->runs, rank);
	return ranking->pieces->entries.slots[ranking->lone.firsts[rank]];
}

/* Gathering many before a write lets their cache misses overlap. */
static void
write_keys(const GbmRanking *ranking, const GbmEntries *entries, GbmBundleWriter *writer)
{
	uint64 keys[KEYS_PER_WRITE];

	for (uint32 first = 0; first < ranking->ndistinct; first += KEYS_PER_WRITE)
	{
		uint32 count = Min(ranking->ndistinct - first, KEYS_PER_WRITE);

		for (uint32 i = 0; i < count; i++)
			keys[i] = entries->slots[ranking->firsts[first + i]];
		gbm_bundle_write(writer, keys, count * sizeof(uint64));
	}
	for (uint32 rank = GBM_GUIDE_STRIDE - 1; rank < ranking->ndistinct; rank += GBM_GUIDE_STRIDE)
		gbm_bundle_write(writer, &entries->slots[ranking->firsts[rank]], sizeof(uint64));
}

static void
write_images(const GbmRanking *ranking, const GbmEntries *entries, GbmBundleWriter *writer)
{
	uint32 ends[KEYS_PER_WRITE];
	uint32 end = 0;

	gbm_bundle_write(writer, &end, sizeof(end));
	for (uint32 first = 0; first < ranking->ndistinct; first += KEYS_PER_WRITE)
	{
		uint32 count = Min(ranking->ndistinct - first, KEYS_PER_WRITE);

		for (uint32 i = 0; i < count; i++)
			ends[i] = end += gbm_entries_image_bytes(entries, ranking->firsts[first + i]);
		gbm_bundle_write(writer, ends, count * sizeof(uint32));
	}
	for (uint32 rank = 0; rank < ranking->ndistinct; rank++)
	{
		uint32 image = ranking->firsts[rank];

		gbm_entries_prefetch(entries, ranking->firsts, rank, ranking->ndistinct);
		gbm_bundle_write(writer, entries->bytes + entries->starts[image],
		                 gbm_entries_image_bytes(entries, image));
	}
}

static void
put_ranks(const GbmKeyType *type, const uint32 *ranks, GbmEntries *entries)
{
	uint64 *slots = entries->slots;

	if (gbm_key_is_fixed(type))
		for (uint32 i = 0; i < entries->count; i++)
			slots[i] = ranks[i];
	else
		for (uint32 i = 0; i < entries->count; i++)
			if (entries->marks[i] == GBM_MARK_VALUE)
				slots[i] = ranks[slots[i]];
}

static void
apply_runs(const GbmColumnRanking *ranking, GbmBundleWriter *writer)
{
	GbmPieces *pieces = ranking->pieces;

	gbm_key_runs_write(ranking->runs, writer);
	for (int piece = 0; piece < pieces->count; piece++)
	{
		if (pieces->each[piece].nvalues == 0)
			continue;

		GbmEntries *entries = gbm_pieces_load(pieces, piece);
		uint32 *ranks = gbm_key_runs_ranks(ranking->runs, piece);

		put_ranks(ranking->type, ranks, entries);
		pfree(ranks);
		gbm_pieces_keep(pieces);
	}
}

static void
apply_lone(const GbmColumnRanking *ranking, GbmBundleWriter *writer)
{
	GbmEntries *entries = &ranking->pieces->entries;

	if (gbm_key_is_fixed(ranking->type))
		write_keys(&ranking->lone, entries, writer);
	else
		write_images(&ranking->lone, entries, writer);
	put_ranks(ranking->type, ranking->lone.ranks, entries);
}

void
gbm_ranking_apply(GbmColumnRanking *ranking, GbmBundleWriter *writer)
{
	if (ranking->ndistinct > 0)
		(ranking->runs ? apply_runs : apply_lone)(ranking, writer);
	gbm_ranking_free(ranking);
}

void
gbm_ranking_free(GbmColumnRanking *ranking)
{
	if (ranking->lone.ranks)
		free_arrays(&ranking->lone);
	pfree(ranking);
}
