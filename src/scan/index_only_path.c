/*
 * index_only_path.c
 *	  Foresees what a scan will have to return, and prices decoding it.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/guc.h"

#include "scan/index_only_path.h"
#include "scan/unsettled.h"
#include "segment/column/dictionary.h"

/* In steps of cpu_operator_cost, as in scan/cost.h.  These are for each row and column. */
#define FIXED_VALUE_STEPS 1.0
#define SCALED_VALUE_STEPS 6.0
#define SHARED_VALUE_STEPS 2.5

/* For each value that is read from a dictionary, each of its bytes, and each read */
#define READ_VALUE_STEPS 4.0
#define READ_BYTE_STEPS 0.125
#define READ_STEPS 200.0

/* The price of looking up a key, in decoded rows: in a small dictionary, and in a larger one. */
#define SMALL_DICTIONARY_KEYS 65536
#define NEAR_KEY_ROWS 1.0
#define FAR_KEY_ROWS 50.0

#define VISIBILITY_STEPS 500.0
#define JUDGED_PAGE_STEPS 400.0

static bool enable_index_only = true;

void
gbm_index_only_init(void)
{
	DefineCustomBoolVariable("gpubitmap.enable_index_only",
	                         "Enables GpuBitmapScan plans that decode their rows from the index.",
	                         NULL, &enable_index_only, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL,
	                         NULL);
}

/* What the planner has the scan of a query's only table compute: its outputs, or its keys. */
static List *
scan_projection(PlannerInfo *root)
{
	Query *query = root->parse;
	int flags = PVC_RECURSE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS | PVC_INCLUDE_PLACEHOLDERS;
	bool has_groups =
		query->hasAggs || query->groupClause || query->groupingSets || root->hasHavingQual;
	List *exprs = pull_var_clause(query->havingQual, flags);
	ListCell *cell;

	foreach (cell, root->processed_tlist)
	{
		TargetEntry *entry = lfirst(cell);
		bool is_key = entry->ressortgroupref != 0 &&
		              get_sortgroupref_clause_noerr(entry->ressortgroupref, query->groupClause);

		if (is_key || !has_groups)
			exprs = lappend(exprs, entry->expr);
		else
			exprs = list_concat(exprs, pull_var_clause((Node *) entry->expr, flags));
	}
	return exprs;
}

/* The same in terms of this table or partition.  False if some node above the scan computes it. */
static bool
find_projection(PlannerInfo *root, const RelOptInfo *rel, Node **exprs)
{
	if (rel->reloptkind == RELOPT_BASEREL)
	{
		if (bms_membership(root->all_baserels) != BMS_SINGLETON || root->parse->hasWindowFuncs ||
		    root->parse->hasTargetSRFs || root->parse->commandType != CMD_SELECT)
			return false;
		*exprs = (Node *) scan_projection(root);
		return true;
	}

	AppendRelInfo *link = root->append_rel_array[rel->relid];
	const RelOptInfo *parent = root->simple_rel_array[link->parent_relid];

	if (parent->part_scheme == NULL || !find_projection(root, parent, exprs))
		return false;
	*exprs = adjust_appendrel_attrs(root, *exprs, 1, &link);
	return true;
}

static bool
query_inspects_storage(PlannerInfo *root)
{
	for (; root != NULL; root = root->parent_root)
	{
		Query *query = root->parse;

		if (gbm_inspects_storage(
				(Node *) list_make3(query->targetList, query->jointree, query->havingQual)))
			return true;
	}
	return false;
}

bool
gbm_index_covers_output(PlannerInfo *root, GbmPlannedIndex *index, GbmColumnSet *columns)
{
	const RelOptInfo *rel = index->info->rel;
	GbmScope scope = {.varno = (int) rel->relid, .nindexes = 1, .indexes = {index->index}};
	Node *exprs = (Node *) rel->reltarget->exprs;

	if (!enable_index_only || !gbm_can_skip_heap())
		return false;

	/* The table's target has columns, even where only an indexed expression of them is used. */
	if (!gbm_driver_covers(&scope, exprs, columns) &&
	    (index->info->indexprs == NIL || !find_projection(root, rel, &exprs) ||
	     !gbm_driver_covers(&scope, exprs, columns)))
		return false;
	return !gbm_inspects_storage(exprs) && !query_inspects_storage(root);
}

bool
gbm_pushdown_is_covered(const GbmPushdown *pushdown, GbmColumnSet *columns)
{
	List *filters = get_actual_clauses(gbm_pushdown_clauses(pushdown, GBM_CLAUSE_FILTER));
	GbmColumnSet filtered;

	if (!gbm_index_covers_output(pushdown->root, linitial(pushdown->indexes), columns) ||
	    !gbm_driver_covers(&pushdown->scope, (Node *) filters, &filtered) ||
	    gbm_inspects_storage((Node *) filters))
		return false;
	*columns |= filtered;
	return true;
}

/* Reading from a dictionary the values of so many rows, whose codes are scattered at random. */
static double
dictionary_steps(const GbmSegmentColumn *column, double nrows)
{
	double ncodes = Max(1, (double) column->ncodes);
	double density = -expm1(-nrows / ncodes);
	double near_chance = 1 - pow(1 - density, GBM_DECODE_MAX_GAP + 1);
	double nread = ncodes * Min(1, density * (1 + near_chance * GBM_DECODE_MAX_GAP / 2));

	return ncodes / 64 + ncodes * density * (1 - near_chance) * READ_STEPS +
	       nread *
	           (READ_VALUE_STEPS + READ_BYTE_STEPS * (double) column->dictionary.nbytes / ncodes);
}

/* Adds the engine's work for one column of one segment, and returns the backend's steps. */
static double
add_column(GbmEngineWork *work, const GbmKeyType *type, const GbmSegmentColumn *column,
           double nrows, double window_rows)
{
	double nwindows = Max(1, nrows / window_rows);

	work->nbytes += (double) column->bitmaps.nbytes;
	work->ndecoded_rows += nrows;
	if (!gbm_decodes_from_keys(type, column))
		return nrows * SHARED_VALUE_STEPS + nwindows * dictionary_steps(column, nrows / nwindows);
	if (column->dictionary.nbytes > 0)
		work->ndecoded_rows +=
			nrows * (column->ncodes > SMALL_DICTIONARY_KEYS ? FAR_KEY_ROWS : NEAR_KEY_ROWS);
	return nrows * (gbm_key_is_fixed(type) ? FIXED_VALUE_STEPS : SCALED_VALUE_STEPS);
}

/* The same for all segments.  An engine reads the columns only of those that have a match. */
static double
add_columns(GbmEngineWork *work, GbmPlannedIndex *driver, GbmColumnSet columns,
            const GbmFetches *matches, double window_rows)
{
	const GbmView *view = gbm_planned_index_view(driver);
	double share = Min(gbm_clustered_heap_share(&matches->clustering),
	                   matches->nrows / Max(1, view->nsegments));
	GbmEngineWork all = {0};
	double nstored = 0;
	double steps = 0;

	for (int i = 0; i < view->nsegments; i++)
		nstored += view->segments[i].nrows;
	for (; columns != 0; columns &= columns - 1)
	{
		int column = pg_rightmost_one_pos32(columns);

		for (int i = 0; i < view->nsegments; i++)
			steps +=
				add_column(&all, &driver->index->types[column], &view->segments[i].columns[column],
			               matches->nrows * view->segments[i].nrows / nstored, window_rows);
	}
	work->nbytes += all.nbytes * share;
	work->ndecoded_rows += all.ndecoded_rows;
	return steps;
}

static void
add_changed_pages(GbmCost *cost, const GbmPushdown *pushdown, GbmEngineWork filter_work,
                  GbmFetches fetches)
{
	GbmHeapShare share = gbm_unsettled_share(pushdown->root, pushdown->rel);
	double npages = share.now * pushdown->rel->pages;
	double spread = Min(1, share.now * GBM_HEAP_PAGE_SPREAD);
	GbmCost reading = {0};

	if (share.now == 0)
		return;

	/* Matches are priced as an aggregate's are.  A few pages are read even if they have none. */
	fetches.nrows *= share.now;
	fetches.heap_share = share.now;
	gbm_cost_add_fetches(&reading, pushdown->root, pushdown->rel, &fetches);
	if (npages <= GBM_MAX_JUDGED_PAGES)
		reading.setup += cpu_operator_cost * JUDGED_PAGE_STEPS * npages;
	gbm_cost_add_request(&reading, &(GbmEngineWork){filter_work.nbytes * spread,
	                                                filter_work.ndecoded_rows * spread});
	gbm_cost_add_unsettled(cost, &reading, share);
}

void
gbm_cost_add_decoding(GbmCost *cost, const GbmPushdown *pushdown, GbmColumnSet columns,
                      GbmEngineWork filter_work, const GbmFetches *matches)
{
	double window_rows = gbm_pace_max_capacity(gbm_decoded_row_bytes(columns)) / 2.0;
	double nwindows = Max(1, matches->nrows / window_rows);
	GbmEngineWork work = filter_work;
	double steps = add_columns(&work, linitial(pushdown->indexes), columns, matches, window_rows);
	GbmColumnReading reading = {work.nbytes - filter_work.nbytes,
	                            cpu_operator_cost * steps + cpu_tuple_cost * matches->nrows};
	GbmCost window = {0};

	gbm_cost_add_column_penalty(cost, pushdown, &work, reading, matches);

	/* Each window is a request of its own, and workers share the windows. */
	work.ndecoded_rows += matches->nrows;
	gbm_cost_add_request(&window,
	                     &(GbmEngineWork){work.nbytes / nwindows, work.ndecoded_rows / nwindows});
	window.setup += cpu_operator_cost * VISIBILITY_STEPS;
	cost->setup += window.setup;
	cost->shared += window.setup * (nwindows - 1) + window.shared * nwindows + reading.backend;
	cost->first_touch += window.first_touch * nwindows;

	/* Workers are chosen by pages, and these rows take as long as so many pages of the heap. */
	cost->npages += Max(window.npages * nwindows,
	                    pushdown->rel->pages * matches->nrows / Max(1, pushdown->rel->tuples));
	add_changed_pages(cost, pushdown, filter_work, *matches);
}
