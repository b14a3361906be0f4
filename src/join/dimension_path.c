/*
 * dimension_path.c
 *	  Prices a dimension's own plan, and the reading of its index.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/selfuncs.h"

#include "join/dimension_path.h"
#include "join/index_reading.h"
#include "query/match/reasons.h"
#include "scan/engine_cost.h"
#include "scan/path.h"
#include "scan/replaced.h"
#include "scan/unsettled.h"
#include "visibility/visibility.h"

/* In steps of cpu_operator_cost, as in scan/cost.h */
#define ROW_STEPS 12.0
#define COLUMN_STEPS 6.0
#define PAIR_STEPS 30.0
#define CELL_STEPS 0.5
#define FULL_CELL_STEPS 60.0

/* A row that a right join keeps is also stored, and then finds its group. */
#define KEPT_PASSES 1.5

/* What a row takes in a row table, besides its columns */
#define ROW_BYTES 40

/* The calls in which an engine reads a dimension's segments: twice in the survey, and to fill. */
#define INDEX_PASSES 3

static Cost
cost_of_taking_in(double nrows, const GbmLaidDimension *dimension)
{
	double steps = (dimension->step->is_pair ? PAIR_STEPS : ROW_STEPS) +
	               COLUMN_STEPS * list_length(dimension->columns);

	return cpu_operator_cost * nrows * steps *
	       (dimension->step->type == JOIN_RIGHT ? KEPT_PASSES : 1);
}

static Path *
project(PlannerInfo *root, const GbmLaidDimension *dimension, Path *path, PathTarget *target)
{
	if (path == NULL || path->param_info != NULL)
		return NULL;
	path = &create_projection_path(root, dimension->step->rel, path, target)->path;
	path->total_cost += cost_of_taking_in(path->rows, dimension);
	return path;
}

/* A semi join keeps one row for each key.  Rows share the values of their class. */
static bool
fits_in_memory(PlannerInfo *root, const GbmLaidDimension *dimension, const PathTarget *target)
{
	const GbmStarDimension *step = dimension->step;
	double limit = (double) get_hash_memory_limit();
	double nrows = step->rel->rows;
	double class_bytes = ROW_BYTES + target->width + sizeof(NullableDatum) * target->exprs->length;

	if (nrows * (ROW_BYTES + class_bytes) <= limit)
		return true;
	if (step->type == JOIN_SEMI || step->type == JOIN_ANTI)
		nrows = estimate_num_groups(root, list_make1(step->own_key), nrows, NULL, NULL);
	return nrows * ROW_BYTES +
	           class_bytes * estimate_num_groups(root, dimension->columns, nrows, NULL, NULL) <=
	       limit;
}

/* Do the keys of all segments lie close enough together for one map? */
static bool
keys_are_dense(const GbmView *view, const GbmKeyType *type, int column, uint32 max_keys)
{
	int64 least = PG_INT64_MAX;
	int64 greatest = PG_INT64_MIN;

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegmentColumn *keys = &view->segments[i].columns[column];

		if (keys->ncodes == 0)
			continue;
		least = Min(least, (int64) (keys->min_key - type->zero_key));
		greatest = Max(greatest, (int64) (keys->max_key - type->zero_key));
	}
	return gbm_key_is_signed(type) && gbm_key_range_fits(least, greatest, true, max_keys);
}

/* The survey's cells.  The columns are the key's, and then the others'. */
static double
count_cells(const GbmView *view, const int *columns, int ncolumns)
{
	double ncells = 0;

	for (int i = 0; i < view->nsegments; i++)
	{
		double product = 1;

		for (int j = 1; j < ncolumns; j++)
			product *= (double) view->segments[i].columns[columns[j]].ncodes + 1;
		ncells += product;
	}
	return ncells;
}

static GbmCost
cost_of_reading(const GbmPushdown *pushdown, const GbmLaidDimension *dimension, const int *columns,
                double ncells)
{
	RelOptInfo *rel = pushdown->rel;
	const GbmView *view = gbm_planned_index_view(linitial(pushdown->indexes));
	GbmHeapShare unsettled = gbm_unsettled_share(pushdown->root, rel);
	GbmFetches fetches = {.nrows = rel->rows * unsettled.now, .heap_share = unsettled.now};
	GbmCost reading = {.shared = cost_of_taking_in(fetches.nrows, dimension)};
	GbmCost cost = {.setup = cpu_operator_cost *
	                         (ncells * CELL_STEPS + Min(ncells, rel->rows) *
	                                                    sqrt(rel->rows / Max(1, rel->tuples)) *
	                                                    FULL_CELL_STEPS)};
	GbmEngineWork work = {0};

	gbm_cost_add_preparation(&cost, pushdown);
	gbm_work_add_predicates(&work, pushdown, pushdown->predicates);
	for (int i = 0; i <= list_length(dimension->columns); i++)
		gbm_work_add_lookup(&work, view, columns[i], rel->rows);
	work.nbytes *= INDEX_PASSES;
	work.ndecoded_rows *= INDEX_PASSES;
	gbm_cost_add_request(&cost, &work);
	gbm_cost_add_fetches(&reading, pushdown->root, rel, &fetches);
	gbm_cost_add_unsettled(&cost, &reading, unsettled);
	return cost;
}

/* NULL unless the index answers the dimension's filter, and has all that the join needs. */
static Path *
path_from_index(const GbmJoinLayout *layout, const GbmLaidDimension *dimension,
                GbmPlannedIndex *index, PathTarget *target)
{
	RelOptInfo *rel = dimension->step->rel;
	GbmScope scope = {.varno = (int) rel->relid, .nindexes = 1, .indexes = {index->index}};
	int columns[1 + GBM_MAX_AXES] = {0};
	ListCell *cell;

	foreach (cell, (List *) gbm_without_placeholders(layout->root, rel, (Node *) target->exprs))
	{
		if ((columns[foreach_current_index(cell)] = gbm_layout_key_column(&scope, lfirst(cell))) <
		    0)
			return NULL;
	}

	const GbmView *view = gbm_planned_index_view(index);
	double ncells = count_cells(view, columns, list_length(target->exprs));

	if (ncells > gbm_survey_max_cells() ||
	    !keys_are_dense(view, &index->index->types[columns[0]], columns[0],
	                    gbm_max_keys_of_each(list_length(layout->dimensions))))
		return NULL;

	GbmPushdown *pushdown = gbm_push_down(layout->root, NULL, index, NIL, NIL);

	if (list_member_int(pushdown->roles, GBM_CLAUSE_FILTER))
		return NULL;

	GbmCost cost = cost_of_reading(pushdown, dimension, columns, ncells);

	return gbm_make_scan_path(pushdown, target, &cost, rel->rows, false);
}

/* A plan that scans the index calls an engine too, and takes longer if its estimate is low. */
static bool
is_better(Path *from_index, const GbmLaidDimension *dimension)
{
	const Path *own = dimension->step->rel->cheapest_total_path;

	return dimension->path == NULL ||
	       compare_path_costs(from_index, dimension->path, TOTAL_COST) < 0 ||
	       (!dimension->by_index && gbm_path_is_scan(own));
}

static void
try_indexes(const GbmJoinLayout *layout, GbmLaidDimension *dimension, PathTarget *target)
{
	RelOptInfo *rel = dimension->step->rel;
	ListCell *cell;

	if (!IS_SIMPLE_REL(rel) ||
	    !gbm_rel_is_scannable(rel, planner_rt_fetch(rel->relid, layout->root)) ||
	    list_length(dimension->columns) > (int) GBM_MAX_AXES ||
	    !gbm_operator_joins_integers(dimension->step->opno) || !gbm_can_skip_heap())
		return;

	List *indexes = gbm_planned_indexes_open(rel);

	foreach (cell, indexes != NIL && !gbm_paths_are_replaced(layout->root, rel) ? indexes : NIL)
	{
		Path *path = path_from_index(layout, dimension, lfirst(cell), target);

		if (path == NULL || !is_better(path, dimension))
			continue;
		dimension->path = path;
		dimension->safe_path = path->parallel_safe ? path : NULL;
		dimension->by_index = true;
	}
	gbm_planned_indexes_close(indexes);
}

static GbmReasonCode
plan_dimension(const GbmJoinLayout *layout, GbmLaidDimension *dimension, bool is_counted)
{
	PlannerInfo *root = layout->root;
	RelOptInfo *rel = dimension->step->rel;
	PathTarget *target = create_empty_pathtarget();

	if (is_counted && !dimension->step->is_unique &&
	    gbm_key_seems_unique(root, dimension->step) == GBM_NO)
		return GBM_REASON_REPEATED_KEY;
	target->exprs = lcons(dimension->step->own_key, list_copy(dimension->columns));
	set_pathtarget_cost_width(root, target);
	if (fits_in_memory(root, dimension, target))
	{
		dimension->path = project(root, dimension, rel->cheapest_total_path, target);
		dimension->safe_path =
			project(root, dimension, get_cheapest_parallel_safe_total_inner(rel->pathlist), target);
	}
	if (is_counted && dimension->step->type != JOIN_RIGHT)
		try_indexes(layout, dimension, target);
	return dimension->path != NULL ? GBM_REASON_NONE : GBM_REASON_LARGE_DIMENSION;
}

bool
gbm_plan_dimensions(GbmJoinLayout *layout, bool is_counted)
{
	ListCell *cell;

	foreach (cell, layout->dimensions)
	{
		GbmLaidDimension *dimension = lfirst(cell);
		GbmReasonCode reason = dimension->step->not_in != NULL
		                           ? GBM_REASON_NONE
		                           : plan_dimension(layout, dimension, is_counted);

		if (reason != GBM_REASON_NONE)
		{
			gbm_decline(layout->root, layout->star->fact, NULL, reason, dimension->step->fact_key);
			return false;
		}
	}
	return true;
}
