/*
 * cost.c
 *	  The cost model.
 *
 * Work is counted in steps of cpu_operator_cost.  A step stands for about 4 ns, which is what it
 * comes to in a sequential scan of cached rows.  "make bench-planner" checks the choices.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "postmaster/bgworker_internals.h"
#include "utils/selfuncs.h"
#include "utils/spccache.h"

#include "scan/cost.h"
#include "service/client/dispatch.h"

#define VIEW_STEPS 1500.0
#define SEGMENT_STEPS 250.0
#define PENDING_BYTES_PER_STEP 6.0
#define SWEPT_VALUE_STEPS 15.0
#define TID_STEPS 1.0
#define TID_BITMAP_STEPS 2.0

/* The part of a page's cost that is spent on cache misses, and that workers can therefore share. */
#define PAGE_VISIT_STEPS 150.0

/* A worker is a new process, and maps the buffer pool as it goes: so many pages for each fault. */
#define PAGES_PER_FAULT 8.0
#define FAULT_STEPS 1000.0

/* What parallel_setup_cost leaves out: starting workers takes milliseconds, and more for each. */
#define PARALLEL_START_STEPS 1000000.0
#define WORKER_START_STEPS 80000.0

#define CPU_BYTES_PER_STEP 16.0
#define CPU_DECODED_ROW_STEPS 0.75

#define GPU_REQUEST_STEPS 25000.0
#define GPU_BYTES_PER_STEP 6000.0
#define GPU_DECODED_ROW_STEPS 0.005

static const GbmView *
view_of(const GbmPushdown *pushdown, int index)
{
	return gbm_planned_index_view(list_nth(pushdown->indexes, index));
}

static double
bytes_in_encoding(const GbmView *view, int column, bool sliced)
{
	double nbytes = 0;

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegmentColumn *stored = &view->segments[i].columns[column];

		if ((stored->encoding == GBM_ENCODING_SLICED) == sliced)
			nbytes += (double) stored->bitmaps.nbytes;
	}
	return nbytes;
}

double
gbm_column_bytes(const GbmView *view, int column)
{
	return bytes_in_encoding(view, column, true) + bytes_in_encoding(view, column, false);
}

/* A column's slices are read once for all its leaves; of equality bitmaps, those that match. */
static void
add_predicate(GbmEngineWork *work, const GbmPushdown *pushdown, const GbmPredicate *predicate,
              uint32 *columns_read)
{
	ListCell *cell;

	foreach (cell, predicate->children)
		add_predicate(work, pushdown, lfirst(cell), columns_read);
	if (predicate->kind <= GBM_PREDICATE_CONSTANT)
		return;

	GbmColumnRef ref = predicate->ref;
	const GbmView *view = view_of(pushdown, ref.index);
	double equality_bytes = bytes_in_encoding(view, ref.column, false);

	if (predicate->kind != GBM_PREDICATE_IS_NULL && !(columns_read[ref.index] & (1u << ref.column)))
	{
		work->nbytes += bytes_in_encoding(view, ref.column, true);
		columns_read[ref.index] |= 1u << ref.column;
	}
	if (equality_bytes == 0 && ref.index == 0)
		return;

	Selectivity share = clause_selectivity(pushdown->root, predicate->clause,
	                                       (int) pushdown->rel->relid, JOIN_INNER, NULL);

	work->nbytes += equality_bytes * Min(share, 1 - share);
	if (ref.index != 0)
		work->ndecoded_rows += pushdown->rel->tuples * (share + 0.1);
}

void
gbm_work_add_predicates(GbmEngineWork *work, const GbmPushdown *pushdown, List *predicates)
{
	uint32 columns_read[GBM_MAX_SCOPE_INDEXES] = {0};
	ListCell *cell;

	foreach (cell, predicates)
	{
		if (lfirst(cell) == NULL)
			continue;
		add_predicate(work, pushdown, lfirst(cell), columns_read);
		work->nswept_values += gbm_swept_values(pushdown, lfirst(cell));
	}
}

static Cost
view_cost(const GbmView *view)
{
	return cpu_operator_cost * (VIEW_STEPS + SEGMENT_STEPS * view->nsegments +
	                            (double) view->pending_bytes / PENDING_BYTES_PER_STEP);
}

void
gbm_cost_add_views(GbmCost *cost, const GbmPushdown *pushdown)
{
	for (int i = 0; i < pushdown->scope.nindexes; i++)
		cost->setup += view_cost(view_of(pushdown, i));
}

void
gbm_cost_add_request(GbmCost *cost, const GbmEngineWork *work)
{
	double on_cpu = work->nbytes / CPU_BYTES_PER_STEP + work->ndecoded_rows * CPU_DECODED_ROW_STEPS;
	double on_gpu = GPU_REQUEST_STEPS + work->nbytes / GPU_BYTES_PER_STEP +
	                work->ndecoded_rows * GPU_DECODED_ROW_STEPS;

	cost->setup += cpu_operator_cost * SWEPT_VALUE_STEPS * work->nswept_values;
	if (on_gpu < on_cpu && gbm_dispatch_expects_gpu())
		cost->setup += cpu_operator_cost * on_gpu;
	else
	{
		cost->shared += cpu_operator_cost * on_cpu;
		cost->first_touch += cpu_operator_cost * work->nbytes / CPU_BYTES_PER_STEP;
		cost->npages += work->nbytes / BLCKSZ;
	}
}

/* In how many of some places do things fall that are scattered at random? */
static double
places_hit(double nplaces, double nthings)
{
	return Min(nplaces, 2 * nplaces * nthings / (2 * nplaces + nthings));
}

/* Pages are counted and priced as in a bitmap heap scan, so that the two compare fairly. */
void
gbm_cost_add_fetches(GbmCost *cost, const GbmPushdown *pushdown, double nrows, double heap_share,
                     double loop_count)
{
	RelOptInfo *rel = pushdown->rel;
	double heap_pages = Max(1, rel->pages);
	double reachable = Max(1, heap_pages * heap_share);
	double npages = places_hit(reachable, nrows);
	double random_cost;
	double sequential_cost;

	if (nrows == 0)
		return;
	if (loop_count > 1)
		npages =
			index_pages_fetched(nrows * loop_count, rel->pages, 0, pushdown->root) / loop_count;
	npages = Min(npages, reachable);
	get_tablespace_page_costs(rel->reltablespace, &random_cost, &sequential_cost);

	Cost page_cost = random_cost - (random_cost - sequential_cost) * sqrt(npages / heap_pages);
	Cost visit_cost = Min(page_cost, cpu_operator_cost * PAGE_VISIT_STEPS);

	cost->disk += npages * (page_cost - visit_cost);
	cost->shared += npages * visit_cost + nrows * (cpu_tuple_cost + cpu_operator_cost * TID_STEPS);
	cost->first_touch +=
		cpu_operator_cost * FAULT_STEPS * places_hit(heap_pages / PAGES_PER_FAULT, npages);
	cost->npages += npages;
}

int
gbm_cost_useful_workers(const GbmCost *cost)
{
	double steps = (cost->shared + cost->first_touch) / Max(cpu_operator_cost, 1e-9);

	if (parallel_setup_cost == 0)
		return MAX_PARALLEL_WORKER_LIMIT;
	return (int) Min(ceil(sqrt(steps / WORKER_START_STEPS)), MAX_PARALLEL_WORKER_LIMIT);
}

void
gbm_cost_apply(const GbmCost *cost, Path *path)
{
	int nworkers = path->parallel_workers;

	path->total_cost = cost->setup + cost->disk;
	if (nworkers == 0)
	{
		path->total_cost += cost->shared;
		return;
	}

	/* As the planner reckons it: each worker takes up 30% of the leader's time. */
	double nparticipants =
		nworkers + (parallel_leader_participation ? Max(0, 1 - 0.3 * nworkers) : 0);

	path->rows = clamp_row_est(path->rows / nparticipants);
	path->total_cost += cost->shared / nparticipants;

	/* Whoever sets parallel_setup_cost to 0 says that workers are free. */
	if (parallel_setup_cost > 0)
		path->total_cost += cost->first_touch / nparticipants;
}

Cost
gbm_cost_of_workers(int nworkers)
{
	return parallel_setup_cost > 0
	           ? cpu_operator_cost * (PARALLEL_START_STEPS + WORKER_START_STEPS * nworkers)
	           : 0;
}

void
gbm_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count, Cost *startup_cost,
                  Cost *total_cost, Selectivity *selectivity, double *correlation, double *pages)
{
	IndexOptInfo *info = path->indexinfo;
	int relid = (int) info->rel->relid;
	List *quals = get_quals_from_indexclauses(path->indexclauses);
	GbmEngineWork work = {.nbytes = (double) info->pages * BLCKSZ / info->nkeycolumns *
	                                list_length(quals)};
	GbmCost cost = {0};
	ListCell *cell;

	*selectivity = clauselist_selectivity(root, add_predicate_to_index_quals(info, quals), relid,
	                                      JOIN_INNER, NULL);
	if (!info->hypothetical)
	{
		GbmPlannedIndex *index = gbm_planned_index_open(info);
		const GbmView *view = gbm_planned_index_view(index);

		work.nbytes = 0;
		foreach (cell, path->indexclauses)
		{
			const IndexClause *clause = lfirst(cell);
			Selectivity share =
				clauselist_selectivity(root, clause->indexquals, relid, JOIN_INNER, NULL);

			work.nbytes += bytes_in_encoding(view, clause->indexcol, true) +
			               bytes_in_encoding(view, clause->indexcol, false) * Min(share, 1 - share);
		}
		cost.setup = view_cost(view);
		gbm_planned_indexes_close(list_make1(index));
	}
	gbm_cost_add_request(&cost, &work);

	*startup_cost = cost.setup;
	*total_cost =
		cost.setup + cost.shared +
		*selectivity * info->rel->tuples * cpu_operator_cost * (TID_STEPS + TID_BITMAP_STEPS);
	*correlation = 0;
	*pages = work.nbytes / BLCKSZ;
}
