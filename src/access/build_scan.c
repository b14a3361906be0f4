/*
 * build_scan.c
 *	  Divides the heap into ranges, scans them into a builder, and reports progress.
 */
#include "postgres.h"

#include <math.h>

#include "access/build_pages.h"
#include "access/build_scan.h"
#include "access/parallel.h"
#include "access/tableam.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "pgstat.h"
#include "segment/build/budget.h"
#include "segment/build/builder.h"
#include "segment/tid.h"
#include "service/client/link.h"
#include "storage/bufmgr.h"
#include "storage/test_point.h"

#define BLOCKS_PER_REPORT 64

/*
 * A range of blocks is planned to hold a little less than a full segment.  If it held a little
 * more, the rest would become a tiny segment of its own.
 */
#define RANGE_FULLNESS 0.9

/*
 * PostgreSQL's scan takes some time to start, and counts as a scan in the table's statistics.  So
 * when it must read a block it gets at least this many, and twice as many each time.
 */
#define FIRST_HANDOVER_BLOCKS 8

typedef struct Scanner
{
	Relation heap;
	Relation index;
	IndexInfo *info;
	GbmBuildPlan *plan;
	GbmBuilder *builder;
	GbmPageReader *pages; /* or NULL */
	double heap_rows;
	BlockNumber counted_to; /* the range's blocks before this are in the plan's count */
	uint64 uncounted_rows;
} Scanner;

char *
gbm_build_phase_name(int64 phase)
{
	switch (phase)
	{
		case GBM_PHASE_INITIALIZING:
			return "initializing";
		case GBM_PHASE_SCANNING:
			return "scanning table";
		case GBM_PHASE_ENCODING:
			return "encoding bitmaps";
		case GBM_PHASE_WAITING:
			return "waiting for workers";
		case GBM_PHASE_PUBLISHING:
			return "writing directory";
		default:
			return NULL;
	}
}

void
gbm_build_report(GbmBuildPlan *plan, GbmBuildPhase phase)
{
	const int parameters[] = {PROGRESS_CREATEIDX_SUBPHASE, PROGRESS_SCAN_BLOCKS_TOTAL,
	                          PROGRESS_SCAN_BLOCKS_DONE, PROGRESS_CREATEIDX_TUPLES_DONE};
	const int64 values[] = {phase, plan->nblocks, (int64) pg_atomic_read_u64(&plan->blocks_done),
	                        (int64) pg_atomic_read_u64(&plan->rows_done)};

	if (!IsParallelWorker())
		pgstat_progress_update_multi_param(lengthof(parameters), parameters, values);
}

/* Every participant gets the same number of ranges, and each range should make one segment. */
static uint32
count_ranges(Relation heap, Relation index, int nparticipants, const GbmBuildPlan *plan)
{
	BlockNumber pages;
	double rows;
	double all_visible;

	if (nparticipants == 1)
		return 1;

	GbmBudget budget = gbm_budget(index, gbm_key_types(index), plan->memory_bytes);

	estimate_rel_size(heap, NULL, &pages, &rows, &all_visible);

	double rounds = ceil(rows / (budget.max_rows * RANGE_FULLNESS * nparticipants));

	return (uint32) Min(Max(rounds, 1) * nparticipants, plan->nblocks);
}

void
gbm_build_plan(Relation heap, Relation index, int nparticipants, GbmBuildPlan *plan)
{
	plan->nblocks = RelationGetNumberOfBlocks(heap);
	plan->memory_bytes = gbm_maintenance_bytes() / nparticipants;
	plan->nranges = plan->nblocks > 0 ? count_ranges(heap, index, nparticipants, plan) : 0;
	pg_atomic_init_u32(&plan->next_range, 0);
	pg_atomic_init_u64(&plan->blocks_done, 0);
	pg_atomic_init_u64(&plan->rows_done, 0);
}

static void
count_progress(Scanner *scanner, BlockNumber block)
{
	pg_atomic_fetch_add_u64(&scanner->plan->blocks_done, block - scanner->counted_to);
	pg_atomic_fetch_add_u64(&scanner->plan->rows_done, (int64) scanner->uncounted_rows);
	scanner->counted_to = block;
	scanner->uncounted_rows = 0;
	gbm_build_report(scanner->plan, GBM_PHASE_SCANNING);
}

static void
count_rows(Scanner *scanner, BlockNumber block, uint32 nrows)
{
	if (unlikely(block - scanner->counted_to >= BLOCKS_PER_REPORT))
		count_progress(scanner, block);
	scanner->uncounted_rows += nrows;
}

static void
report_cut(void *plan, bool is_done)
{
	gbm_build_report(plan, is_done ? GBM_PHASE_SCANNING : GBM_PHASE_ENCODING);
	if (!is_done)
		gbm_test_point("build_encoding");
}

/* A row that is no longer alive may still be visible to an old snapshot, so it is indexed too. */
static void
take_row(Relation index pg_attribute_unused(), ItemPointer pointer, Datum *values, bool *isnull,
         bool is_alive pg_attribute_unused(), void *argument)
{
	Scanner *scanner = argument;
	GbmTid tid = gbm_tid_from_pointer(pointer);

	count_rows(scanner, GBM_TID_BLOCK(tid), 1);
	gbm_builder_add(scanner->builder, tid, values, isnull);
}

/* Returns the first block that it could not read. */
static BlockNumber
scan_by_pages(Scanner *scanner, BlockNumber block, BlockNumber end)
{
	gbm_page_reader_seek(scanner->pages, block, end);
	for (; block < end; block++)
	{
		CHECK_FOR_INTERRUPTS();

		const GbmRowBatch *batch = gbm_page_reader_read(scanner->pages);

		if (batch == NULL)
			break;
		scanner->heap_rows += batch->count;
		count_rows(scanner, block, batch->count);
		gbm_builder_add_batch(scanner->builder, batch);
	}
	return block;
}

static void
scan_range(Scanner *scanner, BlockNumber block, BlockNumber end)
{
	scanner->counted_to = block;
	for (uint64 handover = FIRST_HANDOVER_BLOCKS; block < end; handover *= 2)
	{
		if (scanner->pages)
			block = scan_by_pages(scanner, block, end);

		BlockNumber nblocks = scanner->pages ? Min(handover, end - block) : end - block;

		if (nblocks > 0)
			scanner->heap_rows +=
				table_index_build_range_scan(scanner->heap, scanner->index, scanner->info, false,
			                                 false, false, block, nblocks, take_row, scanner, NULL);
		block += nblocks;
	}
	count_progress(scanner, end);
	gbm_builder_cut(scanner->builder);
}

static BlockNumber
range_start(const GbmBuildPlan *plan, uint32 range)
{
	return (BlockNumber) ((uint64) plan->nblocks * range / plan->nranges);
}

static void
scan_ranges(Scanner *scanner)
{
	GbmBuildPlan *plan = scanner->plan;
	uint32 range;

	gbm_link_keep_pool(true);
	PG_TRY();
	{
		while ((range = pg_atomic_fetch_add_u32(&plan->next_range, 1)) < plan->nranges)
			scan_range(scanner, range_start(plan, range), range_start(plan, range + 1));
	}
	PG_FINALLY();
	{
		gbm_link_keep_pool(false);
	}
	PG_END_TRY();
}

GbmBuildOutput
gbm_build_scan(Relation heap, Relation index, IndexInfo *info, GbmBuildPlan *plan)
{
	Scanner scanner = {
		.heap = heap,
		.index = index,
		.info = info,
		.plan = plan,
		.builder =
			gbm_builder_begin(index, plan->memory_bytes, GBM_FALLBACK_AS_SET, report_cut, plan),
		.pages = gbm_page_reader_begin(heap, index, info),
	};

	gbm_build_report(plan, GBM_PHASE_SCANNING);
	scan_ranges(&scanner);
	if (scanner.pages)
		gbm_page_reader_end(scanner.pages);
	return (GbmBuildOutput){gbm_builder_finish(scanner.builder), scanner.heap_rows};
}
