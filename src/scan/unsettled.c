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

#include "scan/unsettled.h"
#include "visibility/visibility.h"

/*
 * The heap is cut into equal parts, and one run of blocks in each is probed.  A run is short enough
 * to lie on one or two pages of the map.
 */
#define PARTS 8
#define PROBES_PER_PART 32
#define MAX_RUN_BLOCKS 16384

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

double
gbm_unsettled_share(PlannerInfo *root, const RelOptInfo *rel)
{
	if (!gbm_can_skip_heap())
		return 1;

	Relation heap = table_open(planner_rt_fetch(rel->relid, root)->relid, NoLock);
	double nchanged = count_changed_pages(heap, rel->pages);

	table_close(heap, NoLock);
	return nchanged / Max(1, rel->pages);
}
