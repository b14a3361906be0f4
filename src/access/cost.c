/*
 * cost.c
 *	  amcostestimate: the cost of PostgreSQL's own Bitmap Index Scan on a gpubitmap index.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/selfuncs.h"

#include "access/callbacks.h"
#include "scan/engine_cost.h"
#include "scan/repeats.h"

/* To list a TID and add it to the bitmap, in steps of cpu_operator_cost */
#define TID_BITMAP_STEPS 3.0

/* Adds the cost of the view, and returns the bytes of bitmaps that the scan reads. */
static double
read_directory(PlannerInfo *root, const IndexPath *path, GbmCost *cost)
{
	GbmPlannedIndex *index = gbm_planned_index_open(path->indexinfo);
	const GbmView *view = gbm_planned_index_view(index);
	double nbytes = 0;
	ListCell *cell;

	foreach (cell, path->indexclauses)
	{
		const IndexClause *clause = lfirst(cell);

		nbytes += gbm_clause_bytes(view, clause->indexcol,
		                           clauselist_selectivity(root, clause->indexquals,
		                                                  (int) path->indexinfo->rel->relid,
		                                                  JOIN_INNER, NULL));
	}
	cost->setup += gbm_cost_of_view(view);
	gbm_planned_indexes_close(list_make1(index));
	return nbytes;
}

/* Adds the cost of the heap scan's filters on long values, for the rows that pass the others. */
static void
add_long_filters(PlannerInfo *root, const IndexPath *path, GbmCost *cost)
{
	RelOptInfo *rel = path->indexinfo->rel;
	List *on_long = NIL;
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
	{
		if (!is_redundant_with_indexclauses(lfirst(cell), path->indexclauses) &&
		    gbm_value_bytes(root, rel, list_make1(lfirst(cell))) > GBM_SHORT_VALUE_BYTES)
			on_long = lappend(on_long, lfirst(cell));
	}
	if (on_long == NIL)
		return;

	Selectivity share =
		clauselist_selectivity(root, list_difference_ptr(rel->baserestrictinfo, on_long),
	                           (int) rel->relid, JOIN_INNER, NULL);

	gbm_cost_add_long_values(cost, rel, share * rel->tuples, gbm_value_bytes(root, rel, on_long));
}

/*
 * What GpuBitmapScan is charged, and a Bitmap Heap Scan is not, for work that workers could share.
 * That scan may use other indexes too, but it reads at least the rows that pass every clause.
 */
static Cost
heap_scan_correction(PlannerInfo *root, const IndexPath *path, GbmCost cost)
{
	RelOptInfo *rel = path->indexinfo->rel;
	GbmCost filters = {0};

	add_long_filters(root, path, &filters);
	gbm_cost_add_fetches(&cost, root, rel, &(GbmFetches){.nrows = rel->rows, .heap_share = 1});
	return filters.shared +
	       gbm_cost_handicap(rel, cost.setup + cost.shared + filters.shared, cost.disk);
}

void
gbm_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count, Cost *startup_cost,
                  Cost *total_cost, Selectivity *selectivity, double *correlation, double *pages)
{
	IndexOptInfo *info = path->indexinfo;
	List *quals = get_quals_from_indexclauses(path->indexclauses);
	GbmCost cost = {0};
	GbmEngineWork work = {0};

	if (info->hypothetical)
		work.nbytes = (double) info->pages * BLCKSZ / info->nkeycolumns * list_length(quals);
	else
		work.nbytes = read_directory(root, path, &cost);
	*selectivity = clauselist_selectivity(root, add_predicate_to_index_quals(info, quals),
	                                      (int) info->rel->relid, JOIN_INNER, NULL);

	double nrows = *selectivity * info->rel->tuples;

	gbm_cost_add_request(&cost, &work);
	cost.shared += nrows * cpu_operator_cost * TID_BITMAP_STEPS;
	*startup_cost = cost.setup;
	*total_cost = cost.setup + cost.shared;

	/* This is the only place where we can correct the cost of the Bitmap Heap Scan above. */
	if (path->path.param_info == NULL)
		*total_cost += heap_scan_correction(root, path, cost);
	else
	{
		/* In a loop it pays for each page only once, and nothing for the risk of more runs. */
		gbm_cost_add_fetches(&cost, root, info->rel,
		                     &(GbmFetches){.nrows = nrows, .heap_share = 1, .nloops = loop_count});
		*total_cost = (cost.setup + cost.shared + cost.disk) *
		              gbm_repeat_factor(root, info->rel, path->path.param_info, &cost);
	}
	*correlation = 0;
	*pages = work.nbytes / BLCKSZ;
}
