/*
 * unsettled.c
 *	  Samples the visibility map, since pg_class.relallvisible is only as recent as the last VACUUM.
 */
#include "postgres.h"

#include "access/table.h"
#include "common/hashfn.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"

#include "scan/planned_index.h"
#include "internals/visibility_map.h"
#include "scan/unsettled.h"
#include "verdicts/verdicts.h"
#include "visibility/visibility.h"

/*
 * The heap is cut into equal parts, and one run of blocks in each is probed.  A run is short enough
 * to lie on one or two pages of the map.
 */
#define PARTS 8
#define PROBES_PER_PART 32
#define MAX_RUN_BLOCKS 16384

/*
 * Pages get settled only once a query has used the plan that asks for them.  So that plan is chosen
 * even if its first run takes up to this many times as long as another plan would.
 */
#define FIRST_RUN_TOLERANCE 1.5

/* A smaller share of the pages is not worth planning again for. */
#define NOTABLE_SHARE 0.01

typedef struct MapReader
{
	Relation heap;
	Buffer buffer;
	BlockNumber page; /* of the map, whose words these are */
	const uint64 *words;
} MapReader;

/* NULL if the map does not reach so far. */
static const uint64 *
word_of(MapReader *map, BlockNumber block)
{
	if (map->page != block / GBM_BLOCKS_PER_MAP_PAGE)
	{
		map->page = block / GBM_BLOCKS_PER_MAP_PAGE;
		map->words = gbm_map_page_words(map->heap, block, &map->buffer);
	}
	return map->words != NULL
	           ? &map->words[block % GBM_BLOCKS_PER_MAP_PAGE / GBM_BLOCKS_PER_MAP_WORD]
	           : NULL;
}

/* A call of visibilitymap_get_status() for each probe would be a sixth of a count's planning. */
static bool
is_all_visible(MapReader *map, BlockNumber block)
{
	const uint64 *word = word_of(map, block);

	return word != NULL &&
	       (gbm_map_word_in_order(*word) >> (2 * (block % GBM_BLOCKS_PER_MAP_WORD)) & 1) != 0;
}

/* The usual case, which is quicker to see than to probe.  False may also mean "not known". */
static bool
run_is_all_visible(MapReader *map, BlockNumber first, uint32 length)
{
	BlockNumber last = first + length - 1;
	const uint64 *words = word_of(map, first);
	uint64 common = GBM_ALL_VISIBLE_WORD;

	if (length == 0 || words == NULL || last / GBM_BLOCKS_PER_MAP_PAGE != map->page)
		return false;
	for (size_t i = 0; i <= last / GBM_BLOCKS_PER_MAP_WORD - first / GBM_BLOCKS_PER_MAP_WORD; i++)
		common &= words[i];
	return common == GBM_ALL_VISIBLE_WORD;
}

/* The share of a run's blocks that are not all-visible.  Exact if they are few. */
static double
probe_run(MapReader *map, BlockNumber first, uint32 length)
{
	uint32 nprobes = Min(length, PROBES_PER_PART);
	BlockNumber from = first;
	int nchanged = 0;

	for (uint32 i = 1; i <= nprobes; i++)
	{
		BlockNumber to = first + length * i / nprobes;

		/* Evenly spaced probes could fall in step with a pattern in the table. */
		nchanged += !is_all_visible(map, from + murmurhash32(from) % (to - from));
		from = to;
	}
	return nprobes > 0 ? nchanged / (double) nprobes : 0;
}

static double
count_changed_pages(Relation heap, BlockNumber nblocks)
{
	MapReader map = {heap, InvalidBuffer, InvalidBlockNumber};
	double nchanged = 0;

	for (uint64 part = 0; part < PARTS; part++)
	{
		uint64 first = nblocks * part / PARTS;
		uint64 length = nblocks * (part + 1) / PARTS - first;
		uint64 run = Min(length, MAX_RUN_BLOCKS);
		uint64 start = first + (length - run) / 2;

		if (!run_is_all_visible(&map, start, run))
			nchanged += (double) length * probe_run(&map, start, run);
	}
	if (BufferIsValid(map.buffer))
		ReleaseBuffer(map.buffer);
	return nchanged;
}

/* Each path of the table asks, so the first one's sample is kept. */
static double
changed_pages_of(Relation heap, const RelOptInfo *rel)
{
	GbmPlannedIndex *index = gbm_first_planned_index(rel);

	if (index == NULL)
		return count_changed_pages(heap, rel->pages);
	if (!index->has_sampled_pages)
		index->nchanged_pages = count_changed_pages(heap, rel->pages);
	index->has_sampled_pages = true;
	return index->nchanged_pages;
}

GbmHeapShare
gbm_unsettled_share(PlannerInfo *root, const RelOptInfo *rel)
{
	if (!gbm_can_skip_heap())
		return (GbmHeapShare){1, 1};

	/* Advice on an index is for the table as VACUUM will leave it. */
	if (rel->indexlist != NIL && llast_node(IndexOptInfo, rel->indexlist)->hypothetical &&
	    gbm_index_is_ours(llast(rel->indexlist)))
		return (GbmHeapShare){0, 0};

	Relation heap = table_open(planner_rt_fetch(rel->relid, root)->relid, NoLock);
	GbmUnsettled unsettled = gbm_verdicts_expect_unsettled(heap, changed_pages_of(heap, rel));
	double npages = Max(1, rel->pages);

	table_close(heap, NoLock);
	return (GbmHeapShare){unsettled.npages / npages, unsettled.nlasting / npages};
}

static Cost
serial_total(const GbmCost *cost)
{
	return cost->setup + cost->shared + cost->disk;
}

void
gbm_cost_add_unsettled(GbmCost *cost, const GbmCost *reading, GbmHeapShare share)
{
	if (share.now == 0 || serial_total(reading) <= 0)
		return;

	Cost first_run = serial_total(cost) + serial_total(reading);
	double weight = (first_run / FIRST_RUN_TOLERANCE - serial_total(cost)) / serial_total(reading);

	weight = Max(weight, share.lasting / share.now);
	cost->setup += weight * reading->setup;
	cost->shared += weight * reading->shared;
	cost->first_touch += weight * reading->first_touch;
	cost->disk += weight * reading->disk;
	cost->npages += weight * reading->npages;
	cost->will_fall = share.now - share.lasting > NOTABLE_SHARE;
}
