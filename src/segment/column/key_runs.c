/*
 * key_runs.c
 *	  Spools each piece's run and ranks, and merges the runs.
 *
 * The merge gives each run a list of its keys' ranks in the dictionary.  A piece's own ranks are
 * then places in that list, so no key is looked up twice.
 */
#include "postgres.h"

#include "compat.h"

#include "miscadmin.h"
#include "segment/column/dictionary.h"
#include "segment/column/key_runs.h"
#include "segment/image.h"
#include "utils/memutils.h"

typedef struct Run Run;
struct Run
{
	uint32 nkeys;
	uint32 nranked;
	uint64 keys_offset;
	uint64 ranks_offset;
	GbmStream *merged_ranks;

	/* During the merge, the first key that is left. */
	GbmStreamCursor cursor;
	uint32 nleft;
	uint64 key;
	char *image; /* in space, after room for a varlena's header */
	uint32 nbytes;
	Datum value;
	char *space;
	uint32 max_bytes;
	Run *twin; /* another run that stands at the same key */
};

struct GbmKeyRuns
{
	GbmKeyType *type;
	GbmSpool *spool;
	GbmStream *input; /* keys, or lengths and images, and then ranks; for one piece after another */
	Run each[GBM_MAX_COLUMN_PIECES];

	/* The runs that have keys left, without their twins, from the greatest key down. */
	int nqueued;
	Run *queue[GBM_MAX_COLUMN_PIECES];

	/* The dictionary is the first of these and then the second. */
	uint32 ndistinct;
	GbmStream *keys_or_starts;
	GbmStream *guide_or_images;
};

GbmKeyRuns *
gbm_key_runs_begin(GbmKeyType *type, GbmSpool *spool)
{
	GbmKeyRuns *runs = palloc0(sizeof(GbmKeyRuns));

	runs->type = type;
	runs->spool = spool;
	runs->input = gbm_stream_create(spool);
	return runs;
}

void
gbm_key_runs_add(GbmKeyRuns *runs, int piece, const GbmEntries *entries, const GbmRanking *ranking,
                 uint32 nranked)
{
	Run *run = &runs->each[piece];

	run->nkeys = ranking->ndistinct;
	run->nranked = nranked;
	run->keys_offset = gbm_stream_length(runs->input);
	for (uint32 rank = 0; rank < ranking->ndistinct; rank++)
	{
		uint32 first = ranking->firsts[rank];

		if (gbm_key_is_fixed(runs->type))
		{
			gbm_stream_write(runs->input, &entries->slots[first], sizeof(uint64));
			continue;
		}

		uint32 nbytes = gbm_entries_image_bytes(entries, first);

		gbm_entries_prefetch(entries, ranking->firsts, rank, ranking->ndistinct);
		run->max_bytes = Max(run->max_bytes, nbytes);
		gbm_stream_write(runs->input, &nbytes, sizeof(nbytes));
		gbm_stream_write(runs->input, entries->bytes + entries->starts[first], nbytes);
	}
	run->ranks_offset = gbm_stream_length(runs->input);
	gbm_stream_write(runs->input, ranking->ranks, nranked * sizeof(uint32));
}

static inline void
read_key(const GbmKeyType *type, Run *run)
{
	if (gbm_key_is_fixed(type))
	{
		gbm_stream_read(&run->cursor, &run->key, sizeof(run->key));
		return;
	}
	gbm_stream_read(&run->cursor, &run->nbytes, sizeof(run->nbytes));
	gbm_stream_read(&run->cursor, run->image, run->nbytes);
	if (type->typlen < 0)
		SET_VARSIZE(run->space, VARHDRSZ + run->nbytes);
	run->value = type->typbyval ? gbm_image_to_value(type, run->image, run->nbytes, &run->space)
	                            : PointerGetDatum(run->space);
}

/* Runs in a context that holds only what the comparison function leaks. */
static inline int
compare_keys(GbmKeyType *type, const Run *a, const Run *b)
{
	if (gbm_key_is_fixed(type))
		return (a->key > b->key) - (a->key < b->key);

	int by_bytes = memcmp(a->image, b->image, Min(a->nbytes, b->nbytes));

	if (by_bytes == 0)
		by_bytes = (a->nbytes > b->nbytes) - (a->nbytes < b->nbytes);
	if (by_bytes == 0 || type->kind == GBM_KEY_BYTES)
		return by_bytes;

	CHECK_FOR_INTERRUPTS();

	int32 order =
		DatumGetInt32(FunctionCall2Coll(&type->compare, type->collation, a->value, b->value));

	MemoryContextReset(CurrentMemoryContext);
	return order != 0 ? order : by_bytes;
}

/* Queues the run at its next key, if it has one.  A heap would take twice the comparisons. */
static void
advance(GbmKeyRuns *runs, Run *run)
{
	int low = 0;
	int high = runs->nqueued;

	if (run->nleft == 0)
		return;
	run->nleft--;
	read_key(runs->type, run);
	while (low < high)
	{
		int middle = (low + high) / 2;
		Run *other = runs->queue[middle];
		int order = compare_keys(runs->type, run, other);

		if (order == 0)
		{
			run->twin = other->twin;
			other->twin = run;
			return;
		}
		low = order < 0 ? middle + 1 : low;
		high = order < 0 ? high : middle;
	}
	run->twin = NULL;
	memmove(runs->queue + low + 1, runs->queue + low, (runs->nqueued++ - low) * sizeof(Run *));
	runs->queue[low] = run;
}

static void
add_to_dictionary(GbmKeyRuns *runs, const Run *run)
{
	runs->ndistinct++;
	if (gbm_key_is_fixed(runs->type))
	{
		gbm_stream_write(runs->keys_or_starts, &run->key, sizeof(run->key));
		if (runs->ndistinct % GBM_GUIDE_STRIDE == 0)
			gbm_stream_write(runs->guide_or_images, &run->key, sizeof(run->key));
		return;
	}
	gbm_stream_write(runs->guide_or_images, run->image, run->nbytes);

	uint32 end = gbm_stream_length(runs->guide_or_images);

	gbm_stream_write(runs->keys_or_starts, &end, sizeof(end));
}

static void
take_least_key(GbmKeyRuns *runs)
{
	Run *run = runs->queue[--runs->nqueued];
	uint32 rank = runs->ndistinct;

	add_to_dictionary(runs, run);
	for (Run *twin; run != NULL; run = twin)
	{
		twin = run->twin;
		gbm_stream_write(run->merged_ranks, &rank, sizeof(rank));
		advance(runs, run);
	}
}

static void
open_run(GbmKeyRuns *runs, Run *run)
{
	run->merged_ranks = gbm_stream_create(runs->spool);
	run->nleft = run->nkeys;
	run->space = palloc(VARHDRSZ + run->max_bytes);
	run->image = run->space + (runs->type->typlen < 0 ? VARHDRSZ : 0);
	gbm_stream_open(&run->cursor, runs->input, run->keys_offset);
}

uint32
gbm_key_runs_merge(GbmKeyRuns *runs)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap runs", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const uint32 first_start = 0;

	runs->keys_or_starts = gbm_stream_create(runs->spool);
	runs->guide_or_images = gbm_stream_create(runs->spool);
	if (!gbm_key_is_fixed(runs->type))
		gbm_stream_write(runs->keys_or_starts, &first_start, sizeof(first_start));
	for (int i = 0; i < GBM_MAX_COLUMN_PIECES; i++)
		if (runs->each[i].nkeys > 0)
			open_run(runs, &runs->each[i]);

	MemoryContextSwitchTo(
		AllocSetContextCreate(context, "gpubitmap comparisons", ALLOCSET_DEFAULT_SIZES));
	for (int i = 0; i < GBM_MAX_COLUMN_PIECES; i++)
		advance(runs, &runs->each[i]);
	while (runs->nqueued > 0)
		take_least_key(runs);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return runs->ndistinct;
}

uint64
gbm_key_runs_key(const GbmKeyRuns *runs, uint32 rank)
{
	uint64 key;

	gbm_stream_read_at(runs->keys_or_starts, rank * sizeof(key), &key, sizeof(key));
	return key;
}

static void
copy_stream(const GbmStream *stream, GbmBundleWriter *writer)
{
	uint64 length = gbm_stream_length(stream);
	char buffer[4 * BLCKSZ];

	for (uint64 done = 0; done < length; done += sizeof(buffer))
	{
		size_t part = Min(length - done, sizeof(buffer));

		gbm_stream_read_at(stream, done, buffer, part);
		gbm_bundle_write(writer, buffer, part);
	}
}

void
gbm_key_runs_write(const GbmKeyRuns *runs, GbmBundleWriter *writer)
{
	copy_stream(runs->keys_or_starts, writer);
	copy_stream(runs->guide_or_images, writer);
}

uint32 *
gbm_key_runs_ranks(const GbmKeyRuns *runs, int piece)
{
	const Run *run = &runs->each[piece];
	uint32 *ranks = palloc(run->nranked * sizeof(uint32));
	uint32 *merged = palloc(run->nkeys * sizeof(uint32));

	gbm_stream_read_at(runs->input, run->ranks_offset, ranks, run->nranked * sizeof(uint32));
	gbm_stream_read_at(run->merged_ranks, 0, merged, run->nkeys * sizeof(uint32));
	for (uint32 i = 0; i < run->nranked; i++)
		ranks[i] = merged[ranks[i]];
	pfree(merged);
	return ranks;
}
