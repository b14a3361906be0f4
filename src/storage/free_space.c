/*
 * free_space.c
 *	  Hands out and takes back runs of blocks.
 */
#include "postgres.h"

#include "storage/free_space.h"
#include "utils/rel.h"

static BlockNumber
run_end(GbmRun run)
{
	return run.first_block + run.npages;
}

void
gbm_runs_add(GbmRuns *list, BlockNumber first_block, uint32 npages)
{
	if (npages == 0)
		return;
	if (list->count > 0 && run_end(list->runs[list->count - 1]) == first_block)
	{
		list->runs[list->count - 1].npages += npages;
		return;
	}
	if (list->count == list->capacity)
	{
		list->capacity = Max(16, 2 * list->capacity);
		list->runs = list->runs ? repalloc(list->runs, list->capacity * sizeof(GbmRun))
		                        : palloc(list->capacity * sizeof(GbmRun));
	}
	list->runs[list->count++] = (GbmRun){first_block, npages};
}

void
gbm_runs_add_bundle(GbmRuns *list, const GbmBundle *bundle)
{
	for (uint32 i = 0; i < bundle->nextents; i++)
	{
		uint32 end_page = i + 1 < bundle->nextents ? bundle->extents[i + 1].first_page
		                                           : (uint32) gbm_pages_for(bundle->nbytes);

		gbm_runs_add(list, bundle->extents[i].first_block,
		             end_page - bundle->extents[i].first_page);
	}
}

static int
compare_runs(const void *a, const void *b)
{
	BlockNumber first_a = ((const GbmRun *) a)->first_block;
	BlockNumber first_b = ((const GbmRun *) b)->first_block;

	return (first_a > first_b) - (first_a < first_b);
}

void
gbm_runs_sort(Relation index, GbmRuns *list, BlockNumber end_block)
{
	uint64 next = GBM_META_BLOCK + 1;

	if (list->count > 1)
		qsort(list->runs, list->count, sizeof(GbmRun), compare_runs);
	for (uint32 i = 0; i < list->count; i++)
	{
		GbmRun run = list->runs[i];

		if (run.first_block < next)
			gbm_corrupted(index, "Block %u has two uses.", run.first_block);
		next = (uint64) run.first_block + run.npages;
		if (next > end_block)
			gbm_corrupted(index, "A run from block %u goes past the last block.", run.first_block);
	}
}

/* The lowest blocks go first, which keeps the file short and lets the rest coalesce. */
GbmRun
gbm_space_take(GbmMetaEdit *edit, uint32 min_pages, uint32 max_pages)
{
	GbmMeta *meta = edit->meta;

	for (uint32 i = 0; i < meta->nfree; i++)
	{
		GbmRun *run = &edit->free[i];

		if (run->npages < min_pages)
			continue;

		GbmRun taken = {run->first_block, Min(run->npages, max_pages)};

		run->first_block += taken.npages;
		run->npages -= taken.npages;
		if (run->npages == 0)
			memmove(run, run + 1, (--meta->nfree - i) * sizeof(GbmRun));
		return taken;
	}

	if (max_pages > MaxBlockNumber - meta->end_block)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("index \"%s\" cannot grow any further", RelationGetRelationName(edit->index)),
			errhint("Partition the table."));
	meta->end_block += max_pages;
	return (GbmRun){meta->end_block - max_pages, max_pages};
}

/*
 * Replaces the free list by these runs, which ascend and do not touch.  A run at the end of the
 * index lowers end_block instead.  Those that do not fit in the metapage become orphans.
 */
static void
store_free_list(GbmMetaEdit *edit, GbmRuns *list)
{
	GbmMeta *meta = edit->meta;

	if (list->count > 0 && run_end(list->runs[list->count - 1]) == meta->end_block)
		meta->end_block = list->runs[--list->count].first_block;
	meta->nfree = Min(list->count, GBM_MAX_FREE_RUNS);
	if (meta->nfree < list->count)
		meta->may_have_orphans = true;
	if (meta->nfree > 0)
		memcpy(edit->free, list->runs, meta->nfree * sizeof(GbmRun));
}

void
gbm_space_give(GbmMetaEdit *edit, const GbmRuns *freed)
{
	GbmRuns all = {0};
	GbmRuns coalesced = {0};

	for (uint32 i = 0; i < edit->meta->nfree; i++)
		gbm_runs_add(&all, edit->free[i].first_block, edit->free[i].npages);
	for (uint32 i = 0; i < freed->count; i++)
		gbm_runs_add(&all, freed->runs[i].first_block, freed->runs[i].npages);
	gbm_runs_sort(edit->index, &all, edit->meta->end_block);
	for (uint32 i = 0; i < all.count; i++)
		gbm_runs_add(&coalesced, all.runs[i].first_block, all.runs[i].npages);
	store_free_list(edit, &coalesced);
}

void
gbm_space_rebuild(GbmMetaEdit *edit, GbmRuns *in_use)
{
	GbmRuns gaps = {0};
	BlockNumber next = GBM_META_BLOCK + 1;

	gbm_runs_sort(edit->index, in_use, edit->meta->end_block);
	for (uint32 i = 0; i < in_use->count; i++)
	{
		gbm_runs_add(&gaps, next, in_use->runs[i].first_block - next);
		next = run_end(in_use->runs[i]);
	}
	edit->meta->end_block = next;
	edit->meta->may_have_orphans = false;
	store_free_list(edit, &gaps);
}
