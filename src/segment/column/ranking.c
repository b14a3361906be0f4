/*
 * ranking.c
 *	  Builds dictionaries.
 *
 * An engine ranks keys and images.  Where the order is a comparison function's, the engine's
 * ranking still finds the distinct images, and only those are then sorted here.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "segment/column/dictionary.h"
#include "segment/column/ranking.h"
#include "segment/image.h"
#include "utils/memutils.h"

#define COMPARISONS_PER_RESET 1024

typedef struct Sorter
{
	GbmKeyType *type;
	const Datum *values; /* by the rank of their images */
	uint64 ncomparisons;
} Sorter;

static uint32
image_bytes(const GbmEntries *entries, uint32 image)
{
	return entries->starts[image + 1] - entries->starts[image];
}

/* Runs in a context that holds only what the comparison function leaks. */
static int
compare_values(const void *a, const void *b, void *argument)
{
	Sorter *sorter = argument;
	uint32 rank_a = *(const uint32 *) a;
	uint32 rank_b = *(const uint32 *) b;

	/* One comparison of long values can take many milliseconds. */
	CHECK_FOR_INTERRUPTS();
	if (++sorter->ncomparisons % COMPARISONS_PER_RESET == 0)
		MemoryContextReset(CurrentMemoryContext);

	int32 order = DatumGetInt32(FunctionCall2Coll(&sorter->type->compare, sorter->type->collation,
	                                              sorter->values[rank_a], sorter->values[rank_b]));

	return order != 0 ? order : (rank_a > rank_b) - (rank_a < rank_b);
}

/* Makes a Datum of each distinct image.  They share one allocation with what they point to. */
static Datum *
distinct_values(const GbmKeyType *type, const GbmEntries *entries, const GbmRanking *ranking)
{
	size_t nbytes = MAXALIGN(ranking->ndistinct * sizeof(Datum));
	size_t total = nbytes;

	for (uint32 rank = 0; rank < ranking->ndistinct; rank++)
		total += gbm_image_value_bytes(type, image_bytes(entries, ranking->firsts[rank]));

	Datum *values = palloc(total);
	char *space = (char *) values + nbytes;

	for (uint32 rank = 0; rank < ranking->ndistinct; rank++)
	{
		uint32 image = ranking->firsts[rank];

		values[rank] = gbm_image_to_value(type, entries->bytes + entries->starts[image],
		                                  image_bytes(entries, image), &space);
	}
	return values;
}

/* Returns the ranks of the images, in the order of their values. */
static uint32 *
sort_values(GbmKeyType *type, const GbmEntries *entries, const GbmRanking *ranking)
{
	Datum *values = distinct_values(type, entries, ranking);
	uint32 *order = palloc(ranking->ndistinct * sizeof(uint32));
	Sorter sorter = {type, values, 0};
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "gpubitmap comparisons",
	                                              ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (uint32 rank = 0; rank < ranking->ndistinct; rank++)
		order[rank] = rank;
	qsort_arg(order, ranking->ndistinct, sizeof(uint32), compare_values, &sorter);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	pfree(values);
	return order;
}

static void
rerank_by_comparison(GbmKeyType *type, const GbmEntries *entries, GbmRanking *ranking)
{
	uint32 *order = sort_values(type, entries, ranking);
	uint32 *new_ranks = ranking->firsts;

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

GbmRanking
gbm_ranking_make(GbmCaller *caller, GbmKeyType *type, const GbmEntries *entries)
{
	GbmValues values = {.count = entries->count, .keys = entries->slots};

	if (!gbm_key_is_fixed(type))
		values = (GbmValues){entries->nimages, NULL, entries->bytes, entries->starts};

	GbmRanking ranking = {.ranks = palloc(values.count * sizeof(uint32)),
	                      .firsts = palloc(values.count * sizeof(uint32))};

	gbm_dispatch_rank(caller, &values, &ranking);
	if (type->kind == GBM_KEY_COMPARED)
		rerank_by_comparison(type, entries, &ranking);
	return ranking;
}

static void
apply_to_keys(const GbmRanking *ranking, GbmEntries *entries, GbmBundleWriter *writer)
{
	for (uint32 rank = 0; rank < ranking->ndistinct; rank++)
		gbm_bundle_write(writer, &entries->slots[ranking->firsts[rank]], sizeof(uint64));
	for (uint32 rank = GBM_GUIDE_STRIDE - 1; rank < ranking->ndistinct; rank += GBM_GUIDE_STRIDE)
		gbm_bundle_write(writer, &entries->slots[ranking->firsts[rank]], sizeof(uint64));
	for (uint32 i = 0; i < entries->count; i++)
		entries->slots[i] = ranking->ranks[i];
}

static void
apply_to_images(const GbmRanking *ranking, GbmEntries *entries, GbmBundleWriter *writer)
{
	uint32 start = 0;

	gbm_bundle_write(writer, &start, sizeof(start));
	for (uint32 rank = 0; rank < ranking->ndistinct; rank++)
	{
		start += image_bytes(entries, ranking->firsts[rank]);
		gbm_bundle_write(writer, &start, sizeof(start));
	}
	for (uint32 rank = 0; rank < ranking->ndistinct; rank++)
		gbm_bundle_write(writer, entries->bytes + entries->starts[ranking->firsts[rank]],
		                 image_bytes(entries, ranking->firsts[rank]));
	for (uint32 i = 0; i < entries->count; i++)
		if (entries->marks[i] == GBM_MARK_VALUE)
			entries->slots[i] = ranking->ranks[entries->slots[i]];
}

void
gbm_ranking_apply(GbmRanking *ranking, GbmEntries *entries, GbmBundleWriter *writer)
{
	if (entries->starts)
		apply_to_images(ranking, entries, writer);
	else
		apply_to_keys(ranking, entries, writer);
	gbm_ranking_free(ranking);
}

void
gbm_ranking_free(GbmRanking *ranking)
{
	if (!ranking->ranks)
		return;
	pfree(ranking->ranks);
	pfree(ranking->firsts);
	ranking->ranks = NULL;
	ranking->firsts = NULL;
}
