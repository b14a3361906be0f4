/*
 * input_cost.c
 *	  Adds up the passes of each grouping, and the part of the heap that must still be read.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/optimizer.h"

#include "compat.h"
#include "aggregate/focus_cost.h"
#include "aggregate/input_cost.h"
#include "aggregate/pass.h"
#include "aggregate/rivals.h"
#include "aggregate/tally_cost.h"

/* In steps of cpu_operator_cost, as in scan/cost.h */
#define CELL_STEPS 0.5
#define FULL_CELL_STEPS 20.0
#define SCATTERED_CELL_STEPS 180.0
#define FUNCTION_CELL_STEPS 15.0
#define SOUGHT_PIECE_STEPS 250.0
#define HEAP_ROW_STEPS 4.0 /* for each grouping */
#define DISTINCT_VALUE_STEPS 300.0
#define LABEL_STEPS 40.0

/*
 * For each cell of a list of values, in place of the steps of scattered cells and distinct values.
 * The rival plan sorts all the rows in its leader, which the planner does not charge for.
 */
#define LISTED_VALUE_STEPS 50.0
#define COUNTED_VALUE_STEPS 2.0 /* in all, where it only adds to an array */

/*
 * With more filled cells than this in a segment, their values are read one by one and their groups
 * miss the processor's caches.  The sort of the groups then costs more than ANALYZE lets one
 * expect.
 */
#define MANY_FILLED_CELLS 4096

/* An engine skips stretches of about this many rows if a join leaves none of them. */
#define TILE_ROWS 32768

/* Up to this many cells, an engine counts by ANDing bitmaps and decodes no row. */
#define FEW_CELLS 32

/* Of one grouping, over all segments. */
typedef struct Cells
{
	double nall;
	double nfilled;    /* that have a row */
	double nheap_rows; /* in segments with too many cells, which are not counted above */
} Cells;

static Cells
count_cells(const GbmInputEstimate *estimate, const int *inputs, int naxes)
{
	uint32 max_cells = gbm_pass_max_cells(estimate->aggregation);
	Cells cells = {0};
	uint32 nparts = 0;
	bool are_shared = naxes > 0; /* a joined column has the same buckets in every segment */

	for (int axis = 0; axis < naxes; axis++)
	{
		const GbmAxisSource *source = &estimate->axes[inputs[axis]];

		nparts += source->nparts;
		for (int part = 0; part < source->nparts; part++)
			are_shared &= source->parts[part]->joined != NULL;
	}
	for (int i = 0; i < estimate->view->nsegments; i++)
	{
		double nall = 1;
		double nfilled = 1;

		for (int axis = 0; axis < naxes; axis++)
		{
			nall *= estimate->buckets[inputs[axis]].by_segment[i].nall;
			nfilled *= estimate->buckets[inputs[axis]].by_segment[i].nfilled;
		}
		if (nall > max_cells || nparts > GBM_MAX_PARTS)
			cells.nheap_rows += estimate->view->segments[i].nrows;
		else if (i == 0 || !are_shared)
		{
			cells.nall += nall;
			cells.nfilled += nfilled;
		}
	}
	cells.nfilled = Min(cells.nfilled, estimate->nrows);
	return cells;
}

/* The average length of a column's values, as far as its dictionaries show it. */
static double
value_bytes(const GbmView *view, int column)
{
	double nbytes = 0;
	double nvalues = 1;

	for (int i = 0; i < view->nsegments; i++)
	{
		nbytes += (double) view->segments[i].columns[column].dictionary.nbytes;
		nvalues += view->segments[i].columns[column].ndistinct;
	}
	return nbytes / nvalues;
}

/* A partition pays its share of a request, taking the others to be like it. */
static void
add_shared_request(GbmInputEstimate *estimate, const GbmEngineWork *work)
{
	double nshares = estimate->exprs->npartitions;
	GbmCost whole = {0};

	gbm_cost_add_request(&whole,
	                     &(GbmEngineWork){work->nbytes * nshares, work->ndecoded_rows * nshares});
	estimate->cost.setup += whole.setup / nshares;
	estimate->cost.shared += whole.shared / nshares;
	estimate->cost.first_touch += whole.first_touch / nshares;
	estimate->cost.npages += whole.npages / nshares;
}

static GbmTallyCost
cost_tally(const GbmInputEstimate *estimate, const int *inputs, int naxes)
{
	GbmTalliedTable table = {estimate->aggregation,
	                         &estimate->pushdown->scope,
	                         estimate->view,
	                         estimate->axes,
	                         estimate->buckets,
	                         estimate->nrows,
	                         estimate->exprs->npartitions};

	return gbm_cost_tally(&table, inputs, naxes);
}

/* Adds the passes of one grouping, which groups by these inputs.  Returns its filled cells. */
static double
add_grouping(GbmInputEstimate *estimate, const int *inputs, int naxes, int npasses,
             const GbmAccumulator *listed)
{
	const GbmView *view = estimate->view;
	RelOptInfo *rel = estimate->pushdown->rel;
	GbmEngineWork work = estimate->filter_work;
	bool is_tallied = estimate->aggregation->is_tallied;
	GbmTallyCost tally =
		is_tallied ? cost_tally(estimate, inputs, naxes) : (GbmTallyCost){.nportions = 1};
	Cells cells =
		is_tallied ? (Cells){.nheap_rows = tally.nheap_rows} : count_cells(estimate, inputs, naxes);
	double cell_steps = FULL_CELL_STEPS;
	double nbytes = 0;
	bool reads_values = false;

	for (int i = 0; i < naxes; i++)
	{
		const GbmAxisSource *axis = &estimate->axes[inputs[i]];

		cell_steps += axis->expr != NULL ? FUNCTION_CELL_STEPS : 0;
		work.nbytes += estimate->buckets[inputs[i]].extra_bytes;
		for (int part = 0; part < axis->nparts; part++)
		{
			int column = axis->parts[part]->ref.column;

			/* The join has read a joined column's key already. */
			if (axis->parts[part]->joined != NULL)
				continue;
			reads_values |= axis->parts[part]->kind == GBM_AXIS_COLUMN;
			nbytes += gbm_column_bytes(view, column);
			gbm_cost_add_long_values(&estimate->cost, rel, npasses * cells.nfilled,
			                         value_bytes(view, column));
		}
	}
	if (listed == NULL)
	{
		nbytes += estimate->measure_cost.work.nbytes / npasses;
		work.ndecoded_rows += estimate->measure_cost.work.ndecoded_rows / npasses;
		cell_steps += estimate->measure_cost.cell_steps / npasses;
		estimate->ntallied_groups += tally.nentries;
	}

	if (listed != NULL && estimate->buckets[listed->argument.input].has_rounds)
		cell_steps = COUNTED_VALUE_STEPS;
	else if (listed != NULL && listed->kind == GBM_ACCUMULATE_VALUES)
		cell_steps += LISTED_VALUE_STEPS;
	else if (reads_values && cells.nfilled > MANY_FILLED_CELLS * Max(1, view->nsegments))
		cell_steps += SCATTERED_CELL_STEPS;

	/* An engine reads those columns only where there are matches. */
	nbytes *= gbm_clustered_heap_share(&estimate->clustering);
	if (estimate->exprs->layout != NULL)
		nbytes *= Min(1, estimate->nrows * TILE_ROWS / Max(1, rel->tuples));
	work.nbytes += nbytes;
	estimate->column_bytes += nbytes * npasses;
	if (cells.nall > FEW_CELLS * view->nsegments || estimate->exprs->layout != NULL)
		work.ndecoded_rows += estimate->nrows;
	work = (GbmEngineWork){work.nbytes * tally.nportions,
	                       (work.ndecoded_rows + tally.ndecoded_rows) * tally.nportions};
	estimate->cost.setup += cpu_operator_cost * LABEL_STEPS * tally.nlabels;
	for (int pass = 0; pass < npasses; pass++)
		add_shared_request(estimate, &work);

	/* Workers do not share this: each goes through all the cells, and the leader merges them. */
	estimate->cost.setup +=
		cpu_operator_cost * npasses * (cells.nall * CELL_STEPS + cells.nfilled * cell_steps);
	estimate->heap_share =
		Max(estimate->heap_share, Min(1, cells.nheap_rows / Max(1, rel->tuples)));
	estimate->ngroupings++;
	estimate->nfilled_cells += cells.nfilled + cells.nheap_rows;
	return cells.nfilled;
}

/*
 * The leader hashes and sorts every distinct value of a count(DISTINCT).  Their number comes from
 * the directory, because ANALYZE can put it many times too low.  PostgreSQL sorts all the rows
 * instead, and where the planner does not charge it for that, it is taken off here.
 */
static void
add_distinct_values(GbmInputEstimate *estimate, double nvalues)
{
	double steps = nvalues * DISTINCT_VALUE_STEPS;

	if (!gbm_planner_costs_distinct_sort())
		steps -= estimate->nrows * GBM_SORTED_ROW_STEPS;
	estimate->cost.setup += cpu_operator_cost * Max(0, steps);
}

static void
add_set(GbmInputEstimate *estimate, uint32 set)
{
	const GbmAggregation *aggregation = estimate->aggregation;
	int inputs[GBM_MAX_PARTS];
	int naxes = 0;

	for (int key = 0; key < aggregation->nkeys; key++)
	{
		if (set & (1u << key))
			inputs[naxes++] = aggregation->keys[key].input;
	}
	add_grouping(estimate, inputs, naxes, 1 + list_length(estimate->pushdown->conditions), NULL);
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		const GbmAccumulator *listed = &aggregation->accumulators[i];

		if (!gbm_asks(listed, GBM_ASKS_AXIS))
			continue;
		inputs[naxes] = listed->argument.input;

		double nvalues = add_grouping(estimate, inputs, naxes + 1, 1, listed);

		if (listed->kind == GBM_ACCUMULATE_DISTINCT)
			add_distinct_values(estimate, nvalues);
	}
}

/* Adds the cost of finding and fetching the matches that are left to the heap, and returns them. */
static double
add_heap_reading(GbmInputEstimate *estimate, GbmEngineWork work, GbmHeapShare unsettled)
{
	GbmHeapShare share = {Max(unsettled.now, estimate->heap_share),
	                      Max(unsettled.lasting, estimate->heap_share)};
	GbmFetches fetches = {.nrows = estimate->nrows * share.now,
	                      .heap_share = share.now,
	                      .clustering = estimate->clustering};
	GbmCost reading = {.shared = cpu_operator_cost * fetches.nrows *
	                             (HEAP_ROW_STEPS + estimate->measure_cost.row_steps) *
	                             estimate->ngroupings};

	work.nbytes *= Min(1, share.now * GBM_HEAP_PAGE_SPREAD);
	work.ndecoded_rows *= Min(1, share.now * GBM_HEAP_PAGE_SPREAD);
	gbm_cost_add_request(&reading, &work);
	gbm_cost_add_fetches(&reading, estimate->pushdown->root, estimate->pushdown->rel, &fetches);
	gbm_cost_add_unsettled(&estimate->cost, &reading, share);
	return fetches.nrows;
}

double
gbm_input_cost_add_join(GbmInputEstimate *estimate)
{
	const GbmScanExprs *exprs = estimate->exprs;

	if (exprs->layout == NULL)
		return 1;
	return gbm_cost_add_narrowing(&estimate->cost, &estimate->filter_work, estimate->pushdown,
	                              exprs->layout, exprs->keys, false);
}

double
gbm_input_cost(GbmInputEstimate *estimate, GbmHeapShare unsettled, double *nbuckets, int ninputs)
{
	GbmPushdown *pushdown = estimate->pushdown;
	GbmPlannedIndex *driver = linitial(pushdown->indexes);

	estimate->view = gbm_planned_index_view(driver);
	for (int input = 0; input < ninputs; input++)
	{
		estimate->buckets[input] =
			gbm_count_buckets(pushdown, estimate->view, &estimate->axes[input]);
		estimate->cost.setup +=
			cpu_operator_cost * SOUGHT_PIECE_STEPS * estimate->buckets[input].nsought;
	}
	estimate->nrounds = gbm_count_rounds(estimate->aggregation, estimate->view, estimate->axes,
	                                     estimate->buckets, ninputs);
	for (int input = 0; input < ninputs; input++)
		nbuckets[input] = estimate->buckets[input].in_table;

	estimate->clustering = gbm_clustering(pushdown);
	estimate->cost.setup += estimate->measure_cost.preparation;
	estimate->heap_share = estimate->measure_cost.unusable_share;
	gbm_cost_add_preparation(&estimate->cost, pushdown);
	gbm_work_add_predicates(&estimate->filter_work, pushdown, pushdown->predicates);
	estimate->filter_work.nbytes *=
		gbm_clustered_segment_share(&estimate->clustering, estimate->view);

	GbmEngineWork rows_work = estimate->filter_work;
	GbmEngineWork conditions_work = {0};

	/* A pass reads the bitmaps of one condition. */
	gbm_work_add_predicates(&conditions_work, pushdown, pushdown->conditions);
	estimate->filter_work.nbytes +=
		conditions_work.nbytes / (1 + list_length(pushdown->conditions));
	for (int set = 0; set < estimate->aggregation->nsets; set++)
		add_set(estimate, estimate->aggregation->sets[set]);

	GbmEngineWork work = {rows_work.nbytes + estimate->column_bytes, rows_work.ndecoded_rows};
	GbmFetches matches = {
		.nrows = estimate->nrows, .heap_share = 1, .clustering = estimate->clustering};

	gbm_cost_add_column_penalty(&estimate->cost, pushdown, &work,
	                            (GbmColumnReading){estimate->column_bytes, 0}, &matches);

	double nfetched = add_heap_reading(estimate, rows_work, unsettled);

	estimate->cost.setup *= estimate->nrounds;
	estimate->cost.shared *= estimate->nrounds;
	return nfetched;
}
