/*
 * input_path.c
 *	  Finds a driver for an aggregation, and estimates how much of the heap it still has to read.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "access/visibilitymap.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"

#include "aggregate/pass.h"
#include "parser/parsetree.h"
#include "aggregate/input_path.h"
#include "aggregate/bucket_count.h"
#include "scan/path.h"

/* In steps of cpu_operator_cost, as in cost.c */
#define CELL_STEPS 0.5
#define FULL_CELL_STEPS 20.0
#define FUNCTION_CELL_STEPS 15.0
#define HEAP_ROW_STEPS 1.0 /* for each grouping */

/* Finding the matches on some of the heap's pages reads bitmaps for this many times as many. */
#define HEAP_PAGE_SPREAD 10

/* Up to this many cells, an engine counts by ANDing bitmaps and decodes no row. */
#define FEW_CELLS 32

typedef struct Estimate
{
	const GbmAggregation *aggregation;
	GbmPushdown *pushdown;
	const GbmView *view;      /* of the driver */
	GbmAxisSource *axes;      /* by input */
	GbmBucketCounts *buckets; /* by input, for time buckets */
	GbmMeasureSource measures[GBM_MAX_ACCUMULATORS];
	GbmEngineWork filter_work;
	double nrows;
	double ngroupings;
	double heap_share; /* of the rows, those in segments with too many cells */
	GbmCost cost;
} Estimate;

static bool
match_driver(Estimate *estimate, GbmPlannedIndex *driver, List *inputs)
{
	const GbmAggregation *aggregation = estimate->aggregation;
	GbmScope scope = {(int) driver->info->rel->relid, 1, {driver->index}};

	memset(estimate->axes, 0, list_length(inputs) * sizeof(GbmAxisSource));
	for (int key = 0; key < aggregation->nkeys; key++)
	{
		int input = aggregation->keys[key].input;

		if (!gbm_axis_match(&scope, list_nth(inputs, input), &estimate->axes[input]))
			return false;
	}
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		const GbmAccumulator *accumulator = &aggregation->accumulators[i];
		int input = accumulator->argument.input;

		if (gbm_asks(accumulator, GBM_ASKS_COUNT))
			continue;
		if (gbm_asks(accumulator, GBM_ASKS_AXIS)
		        ? !gbm_axis_match(&scope, list_nth(inputs, input), &estimate->axes[input])
		        : !gbm_measure_match(&scope, accumulator, list_nth(inputs, input),
		                             &estimate->measures[i]))
			return false;
	}
	return true;
}

static List *
filter_conditions(const GbmAggregation *aggregation, List *inputs)
{
	List *conditions = NIL;

	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (aggregation->accumulators[i].filter != GBM_NO_INPUT)
			conditions = list_append_unique_ptr(
				conditions, list_nth(inputs, aggregation->accumulators[i].filter));
	}
	return conditions;
}

/* The share of a time column's span that the scan's own clauses on it leave. */
static Selectivity
span_share(const GbmPushdown *pushdown, GbmColumnRef ref)
{
	List *clauses = NIL;
	ListCell *clause;
	ListCell *cell;

	forboth (clause, pushdown->clauses, cell, pushdown->predicates)
	{
		const GbmPredicate *predicate = lfirst(cell);

		if (predicate != NULL && predicate->kind == GBM_PREDICATE_COMPARE &&
		    predicate->ref.index == ref.index && predicate->ref.column == ref.column)
			clauses = lappend(clauses, lfirst(clause));
	}
	return clauselist_selectivity(pushdown->root, clauses, 0, JOIN_INNER, NULL);
}

/* With one for NULL. */
static double
segment_buckets(const Estimate *estimate, int segment, int input)
{
	const GbmAxisSource *axis = &estimate->axes[input];

	if (axis->kind == GBM_AXIS_TIME_BUCKET)
		return estimate->buckets[input].by_segment[segment] + 1;
	return (double) estimate->view->segments[segment].columns[axis->ref.column].ncodes + 1;
}

/* Adds the passes of one grouping, which groups by these inputs. */
static void
add_grouping(Estimate *estimate, const int *inputs, int naxes, int npasses, bool with_measures)
{
	const GbmView *view = estimate->view;
	uint32 max_cells = gbm_pass_max_cells(estimate->aggregation);
	GbmEngineWork work = estimate->filter_work;
	double cell_steps = FULL_CELL_STEPS;
	double ncells = 0;
	double nheap_rows = 0;

	for (int i = 0; i < view->nsegments; i++)
	{
		double cells = 1;

		for (int axis = 0; axis < naxes; axis++)
			cells *= segment_buckets(estimate, i, inputs[axis]);
		if (cells > max_cells)
			nheap_rows += view->segments[i].nrows;
		else
			ncells += cells;
	}
	for (int axis = 0; axis < naxes; axis++)
	{
		work.nbytes += gbm_column_bytes(view, estimate->axes[inputs[axis]].ref.column);
		cell_steps +=
			estimate->axes[inputs[axis]].kind == GBM_AXIS_FUNCTION ? FUNCTION_CELL_STEPS : 0;
	}
	for (int i = 0; with_measures && i < estimate->aggregation->naccumulators; i++)
	{
		if (estimate->measures[i].flag != 0)
			work.nbytes += gbm_column_bytes(view, estimate->measures[i].column) / npasses;
	}
	if (ncells > FEW_CELLS * view->nsegments)
		work.ndecoded_rows += estimate->nrows;
	for (int pass = 0; pass < npasses; pass++)
		gbm_cost_add_request(&estimate->cost, &work);

	estimate->cost.shared += cpu_operator_cost * npasses *
	                         (ncells * CELL_STEPS + Min(ncells, estimate->nrows) * cell_steps);
	estimate->heap_share =
		Max(estimate->heap_share, Min(1, nheap_rows / Max(1, estimate->pushdown->rel->tuples)));
	estimate->ngroupings++;
}

static void
add_set(Estimate *estimate, uint32 set)
{
	const GbmAggregation *aggregation = estimate->aggregation;
	int inputs[GBM_MAX_AXES];
	int naxes = 0;

	for (int key = 0; key < aggregation->nkeys; key++)
	{
		if (set & (1u << key))
			inputs[naxes++] = aggregation->keys[key].input;
	}
	add_grouping(estimate, inputs, naxes, 1 + list_length(estimate->pushdown->conditions), true);
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		inputs[naxes] = aggregation->accumulators[i].argument.input;
		if (gbm_asks(&aggregation->accumulators[i], GBM_ASKS_AXIS))
			add_grouping(estimate, inputs, naxes + 1, 1, false);
	}
}

/* From the map itself, since pg_class.relallvisible is only as recent as the last VACUUM. */
static double
not_all_visible_share(PlannerInfo *root, const RelOptInfo *rel)
{
	Relation heap = table_open(planner_rt_fetch(rel->relid, root)->relid, NoLock);
	BlockNumber nvisible;

	visibilitymap_count(heap, &nvisible, NULL);
	table_close(heap, NoLock);
	return rel->pages > nvisible ? 1 - (double) nvisible / rel->pages : 0;
}

/* Returns the rows that come from the heap. */
static double
estimate_cost(Estimate *estimate, double not_all_visible, double *nbuckets, int ninputs)
{
	GbmPushdown *pushdown = estimate->pushdown;
	GbmPlannedIndex *driver = linitial(pushdown->indexes);

	estimate->view = gbm_planned_index_view(driver);
	estimate->nrows = gbm_pushed_rows(pushdown);
	for (int input = 0; input < ninputs; input++)
	{
		const GbmAxisSource *axis = &estimate->axes[input];

		if (axis->kind != GBM_AXIS_TIME_BUCKET)
			continue;
		estimate->buckets[input] = gbm_count_buckets(driver->index->relation, estimate->view,
		                                             axis->bucket, span_share(pushdown, axis->ref));
		nbuckets[input] = estimate->buckets[input].in_table;
	}

	gbm_cost_add_views(&estimate->cost, pushdown);
	gbm_work_add_predicates(&estimate->filter_work, pushdown, pushdown->predicates);

	/* A pass reads one condition's bitmaps, and a function is swept for the first pass only. */
	GbmEngineWork rows_work = estimate->filter_work;
	GbmEngineWork conditions_work = {0};

	gbm_work_add_predicates(&conditions_work, pushdown, pushdown->conditions);
	gbm_cost_add_request(
		&estimate->cost,
		&(GbmEngineWork){.nswept_values = rows_work.nswept_values + conditions_work.nswept_values});
	rows_work.nswept_values = estimate->filter_work.nswept_values = 0;
	estimate->filter_work.nbytes +=
		conditions_work.nbytes / (1 + list_length(pushdown->conditions));
	for (int set = 0; set < estimate->aggregation->nsets; set++)
		add_set(estimate, estimate->aggregation->sets[set]);

	double share = Max(not_all_visible, estimate->heap_share);
	double nfetched = estimate->nrows * share;

	rows_work.nbytes *= Min(1, share * HEAP_PAGE_SPREAD);
	rows_work.ndecoded_rows *= Min(1, share * HEAP_PAGE_SPREAD);
	gbm_cost_add_request(&estimate->cost, &rows_work);
	gbm_cost_add_fetches(&estimate->cost, pushdown, nfetched, share, 1);
	estimate->cost.shared += cpu_operator_cost * nfetched * HEAP_ROW_STEPS * estimate->ngroupings;
	return nfetched;
}

bool
gbm_plan_aggregate_scan(PlannerInfo *root, RelOptInfo *rel, const GbmAggregation *aggregation,
                        List *inputs, GbmAggregateScan *scan)
{
	List *indexes = gbm_planned_indexes_open(rel);
	List *conditions = filter_conditions(aggregation, inputs);
	int ninputs = list_length(inputs);
	PathTarget *target = create_empty_pathtarget();
	double not_all_visible = -1;
	ListCell *cell;

	target->exprs = inputs;
	set_pathtarget_cost_width(root, target);
	*scan = (GbmAggregateScan){0};
	foreach (cell, indexes)
	{
		Estimate estimate = {.aggregation = aggregation,
		                     .axes = palloc(ninputs * sizeof(GbmAxisSource)),
		                     .buckets = palloc0(ninputs * sizeof(GbmBucketCounts))};
		double *nbuckets = palloc0(ninputs * sizeof(double));

		if (!match_driver(&estimate, lfirst(cell), inputs))
			continue;
		estimate.pushdown = gbm_push_down(root, NULL, lfirst(cell), indexes, conditions);
		if (estimate.pushdown == NULL ||
		    list_member_int(estimate.pushdown->roles, GBM_CLAUSE_FILTER))
			continue;
		if (not_all_visible < 0)
			not_all_visible = not_all_visible_share(root, rel);

		double nrows = estimate_cost(&estimate, not_all_visible, nbuckets, ninputs);
		Path *serial = gbm_make_scan_path(estimate.pushdown, target, &estimate.cost, nrows, false);

		if (estimate.heap_share > 0.5 || isinf(serial->total_cost) ||
		    (scan->serial != NULL && scan->serial->total_cost <= serial->total_cost))
			continue;
		*scan = (GbmAggregateScan){
			serial, gbm_make_scan_path(estimate.pushdown, target, &estimate.cost, nrows, true),
			nbuckets};
	}
	gbm_planned_indexes_close(indexes);
	return scan->serial != NULL;
}
