/*
 * unsettled.c
 *	  Samples the visibility map, since pg_class.relallvisible is only as recent as the last VACUUM.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/visibilitymap.h"
#include "common/hashfn.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"

#include "scan/planned_index.h"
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

/* The share of the blocks first..end that are not all-visible.  Exact if they are few. */
static double
probe_run(Relation heap, uint64 first, uint64 end, Buffer *map)
{
	uint64 nprobes = Min(end - first, PROBES_PER_PART);
	int nchanged = 0;

	for (uint64 i = 0; i < nprobes; i++)
	{
		uint64 from = first + (end - first) * i / nprobes;
		uint64 to = first + (end - first) * (i + 1) / nprobes;

		/* Evenly spaced probes could fall in step with a pattern in the table. */
		nchanged += !VM_ALL_VISIBLE(heap, from + murmurhash32((uint32) from) % (to - from), map);
	}
	return nprobes > 0 ? nchanged / (double) nprobes : 0;
}

static double
count_changed_pages(Relation heap, BlockNumber nblocks)
{
	Buffer map = InvalidBuffer;
	double nchanged = 0;

	for (uint64 part = 0; part < PARTS; part++)
	{
		uint64 first = nblocks * part / PARTS;
		uint64 length = nblocks * (part + 1) / PARTS - first;
		uint64 run = Min(length, MAX_RUN_BLOCKS);
		uint64 start = first + (length - run) / 2;

		nchanged += (double) length * probe_run(heap, start, start + run, &map);
	}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	return nchanged;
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
	GbmUnsettled unsettled =
		gbm_verdicts_expect_unsettled(heap, count_changed_pages(heap, rel->pages));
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
