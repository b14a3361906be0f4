/*
 * path.c
 *	  Puts an aggregate node over the scans of a table's partitions, with or without a Gather.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "aggregate/combiner.h"
#include "aggregate/input_path.h"
#include "aggregate/input_shapes.h"
#include "aggregate/match.h"
#include "aggregate/node.h"
#include "aggregate/path.h"
#include "aggregate/rivals.h"
#include "aggregate/shortlist.h"
#include "aggregate/tally_cost.h"
#include "aggregate/top_list.h"
#include "query/match/laziness.h"
#include "query/match/reasons.h"
#include "scan/partitions.h"
#include "scan/path.h"
#include "storage/test_point.h"

/* To find a row's group, besides a step for each key and accumulator. */
#define ORDINARY_ROW_STEPS 2.0

/* Merging more cells than this in the backend may take longer than a tally. */
#define MANY_CELLS 8192

/* To read a tallied group's keys from their dictionaries, and add it to the others. */
#define TALLIED_GROUP_STEPS 200.0

typedef struct Scans
{
	PlannerInfo *root;
	const GbmMatchedAggregation *matched;
	GbmJoinLayout *layout; /* or NULL */
	GbmPartitionScans paths;
	bool needs_focus;
	bool is_crowded;
	int npartitions;
	Cost rival_scans_cost; /* of reading them all without us, and without workers */
	double most_cells;     /* that have rows, in any one table */
	double ntallied_groups;
	double *nbuckets; /* by input, over all the tables */
} Scans;

static const CustomPathMethods path_methods;

/* The lists of a GbmScanExprs, as one tree that can be restated for a partition. */
static List *
list_scan_exprs(const Scans *scans)
{
	const GbmJoinLayout *layout = scans->layout;
	List *inputs = scans->matched->inputs;

	if (layout == NULL)
		return list_make4(inputs, inputs, NIL, NIL);
	return lcons(layout->fact_columns,
	             (List *) gbm_layout_localise(
					 layout, (Node *) list_make3(inputs, layout->keys, layout->filters)));
}

/* False if the partition cannot be aggregated from its bitmaps. */
static bool
add_scan(RelOptInfo *rel, Node *lists, void *argument)
{
	Scans *scans = argument;
	GbmScanExprs exprs = {scans->layout,          linitial((List *) lists), lsecond((List *) lists),
	                      lthird((List *) lists), lfourth((List *) lists),  scans->npartitions};
	GbmAggregateScan scan;

	bool is_served =
		gbm_plan_aggregate_scan(scans->root, rel, &scans->matched->aggregation, &exprs, &scan);

	scans->is_crowded |= scan.nfilled_cells * scans->npartitions > MANY_CELLS;
	if (!is_served)
		return false;
	gbm_partition_scans_add(&scans->paths, scan.serial, scan.parallel);
	scans->needs_focus |= scan.needs_focus;
	scans->ntallied_groups = Max(scans->ntallied_groups, scan.ntallied_groups);
	if (scan.parallel != NULL)
		scans->most_cells = Max(scans->most_cells, scan.nfilled_cells);
	for (int input = 0; input < list_length(exprs.inputs); input++)
		scans->nbuckets[input] += scan.nbuckets[input];
	return true;
}

/* Matching took a dimension's columns for constants, so it missed what they guard. */
static bool
plan_join(Scans *scans, const GbmStar *star)
{
	ListCell *cell;

	foreach (cell, scans->matched->outputs)
	{
		if (IsA(lfirst(cell), Aggref) &&
		    gbm_needs_lazy_evaluation(scans->root, star->rel, lfirst(cell)))
		{
			gbm_decline(scans->root, star->fact, NULL, GBM_REASON_MAY_FAIL, lfirst(cell));
			return false;
		}
	}
	scans->layout = gbm_join_layout(scans->root, star, scans->matched->inputs);
	if (scans->layout == NULL)
		gbm_decline(scans->root, star->fact, NULL, GBM_REASON_NOT_A_STAR, NULL);
	return scans->layout != NULL && gbm_plan_dimensions(scans->layout, true);
}

static bool
count_partition(RelOptInfo *partition, Node *unused, void *argument)
{
	Scans *scans = argument;

	scans->npartitions++;
	scans->rival_scans_cost += partition->cheapest_total_path->total_cost;
	return true;
}

/* An ordinary plan would run a NOT IN's subquery, which the join has taken for a dimension. */
static bool
plan_scans(Scans *scans, RelOptInfo *table)
{
	const GbmAggregation *aggregation = &scans->matched->aggregation;

	gbm_each_partition(scans->root, table, NULL, count_partition, scans);
	scans->paths.must_serve_all = scans->layout != NULL && scans->layout->subplans != NIL;
	scans->paths.ordinary_row_cost =
		cpu_operator_cost * aggregation->nsets *
		(ORDINARY_ROW_STEPS + aggregation->nkeys + aggregation->naccumulators);
	return gbm_plan_partitions(scans->root, table, list_scan_exprs(scans), add_scan, scans,
	                           &scans->paths);
}

/* The planner takes a bucket to have as many values as its column, so those are counted apart. */
static double
count_groups(const Scans *scans, double nrows, uint32 set, const GbmAccumulator *listed)
{
	const GbmAggregation *aggregation = &scans->matched->aggregation;
	List *exprs = NIL;
	double ngroups = 1;
	int distinct_input = listed != NULL ? listed->argument.input : GBM_NO_INPUT;

	for (int key = 0; key <= aggregation->nkeys; key++)
	{
		int input = key == aggregation->nkeys ? distinct_input
		            : set & (1u << key)       ? aggregation->keys[key].input
		                                      : GBM_NO_INPUT;

		if (input != GBM_NO_INPUT && scans->nbuckets[input] > 0)
			ngroups *= scans->nbuckets[input];
		else if (input != GBM_NO_INPUT)
		{
			Node *expr = list_nth(scans->matched->inputs, input);

			exprs = lappend(exprs,
			                key < aggregation->nkeys ? expr : gbm_unguarded_argument(listed, expr));
		}
	}
	if (exprs != NIL)
		ngroups *= estimate_num_groups(scans->root, exprs, nrows, NULL, NULL);
	return clamp_row_est(Min(ngroups, nrows));
}

/* Returns the number of groups, and in *nentries that plus their distinct values. */
static double
count_all_groups(const Scans *scans, double nrows, double *nentries)
{
	const GbmAggregation *aggregation = &scans->matched->aggregation;
	double ngroups = 0;

	*nentries = 0;
	for (int set = 0; set < aggregation->nsets; set++)
	{
		ngroups += count_groups(scans, nrows, aggregation->sets[set], NULL);
		for (int i = 0; i < aggregation->naccumulators; i++)
		{
			if (gbm_asks(&aggregation->accumulators[i], GBM_ASKS_AXIS))
				*nentries += count_groups(scans, nrows, aggregation->sets[set],
				                          &aggregation->accumulators[i]);
		}
	}
	*nentries += ngroups;
	return ngroups;
}

/* The path that returns the inputs.  NULL if it is to be parallel, and cannot be. */
static Path *
input_path(const Scans *scans, RelOptInfo *table, bool parallel)
{
	const GbmJoinLayout *layout = scans->layout;
	List *inputs = scans->matched->inputs;

	if (parallel && !gbm_partition_scans_may_be_parallel(&scans->paths))
		return NULL;

	Path *facts =
		gbm_partition_scans_append(scans->root, table, &scans->paths,
	                               layout != NULL ? layout->fact_columns : inputs, parallel);

	return layout != NULL ? gbm_make_counted_join_path(layout, facts, inputs) : facts;
}

/* Stands for a partial group.  It is never evaluated: upper nodes only refer to it. */
static PathTarget *
partial_target(void)
{
	PathTarget *target = create_empty_pathtarget();
	CoerceToDomainValue *value = makeNode(CoerceToDomainValue);

	value->typeId = BYTEAOID;
	value->typeMod = -1;
	value->location = -1;
	target->exprs = list_make1(value);
	return target;
}

static Path *
make_path(const Scans *scans, RelOptInfo *output_rel, Path *child, GbmAggregateStage stage,
          double ngroups, double nentries)
{
	const GbmMatchedAggregation *matched = scans->matched;
	bool is_partial = stage == GBM_STAGE_PARTIAL;
	List *having = is_partial ? NIL : matched->having;
	CustomPath *custom = makeNode(CustomPath);
	Path *path = &custom->path;
	QualCost having_cost;
	double nsorted = stage == GBM_STAGE_FINAL ? child->rows : nentries;

	cost_qual_eval(&having_cost, having, scans->root);

	path->pathtype = T_CustomScan;
	path->parent = output_rel;
	path->pathtarget = is_partial ? partial_target() : matched->target;
	path->parallel_safe = child->parallel_safe && (is_partial || output_rel->consider_parallel);
	path->parallel_workers = child->parallel_workers;
	path->rows = is_partial ? nentries
	                        : clamp_row_est(ngroups * clauselist_selectivity(scans->root, having, 0,
	                                                                         JOIN_INNER, NULL));
	path->startup_cost = child->total_cost + 2 * cpu_operator_cost * nsorted * log2(nsorted + 1) +
	                     having_cost.startup + path->pathtarget->cost.startup;
	path->total_cost = path->startup_cost + ngroups * (cpu_tuple_cost + having_cost.per_tuple) +
	                   path->rows * path->pathtarget->cost.per_tuple;
	gbm_path_inherit_disabled(path, child);

	custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	custom->custom_paths = list_make1(child);
	custom->custom_private = list_make4(gbm_aggregation_store(&matched->aggregation, stage),
	                                    is_partial ? path->pathtarget->exprs : matched->outputs,
	                                    having, gbm_aggregation_exprs(matched, stage));
	custom->methods = &path_methods;
	return path;
}

static void
add_parallel_path(const Scans *scans, RelOptInfo *table, RelOptInfo *output_rel, double ngroups,
                  double nentries)
{
	Path *input = input_path(scans, table, true);

	if (input == NULL)
		return;

	Path *partial = make_path(scans, output_rel, input, GBM_STAGE_PARTIAL, ngroups, nentries);
	double ngathered = Max(nentries * (partial->parallel_workers + 1), scans->most_cells);
	GatherPath *gather =
		create_gather_path(scans->root, output_rel, partial, partial->pathtarget, NULL, &ngathered);

	gather->path.total_cost += gbm_cost_of_workers(partial->parallel_workers);
	add_path(output_rel,
	         make_path(scans, output_rel, &gather->path, GBM_STAGE_FINAL, ngroups, nentries));
}

static bool
is_safe_in_parallel(const Scans *scans, const RelOptInfo *input_rel)
{
	const GbmMatchedAggregation *matched = scans->matched;

	return input_rel->consider_parallel &&
	       is_parallel_safe(scans->root,
	                        (Node *) list_make3(matched->inputs, matched->element_filter,
	                                            matched->shortlist_exprs));
}

/* False if the backend would have too many groups to merge. */
static bool
add_cell_paths(const Scans *scans, RelOptInfo *table, const RelOptInfo *input_rel,
               RelOptInfo *output_rel)
{
	const GbmAggregation *aggregation = &scans->matched->aggregation;
	double nentries;
	double ngroups = count_all_groups(scans, input_rel->rows, &nentries);
	double nbytes = nentries * (double) gbm_group_bytes(aggregation->nkeys + 1, 0) +
	                ngroups * aggregation->naccumulators * sizeof(GbmState);

	if (nbytes > (double) get_hash_memory_limit())
	{
		gbm_decline(scans->root, table, NULL, GBM_REASON_TOO_MANY_GROUPS, NULL);
		return false;
	}

	bool is_safe = is_safe_in_parallel(scans, input_rel);
	Path *serial = make_path(scans, output_rel, input_path(scans, table, false), GBM_STAGE_WHOLE,
	                         ngroups, nentries);

	serial->parallel_safe &= is_safe;
	if (scans->layout == NULL && serial->total_cost <= scans->rival_scans_cost)
		gbm_undercut_workers(output_rel, serial, scans->npartitions);
	if (scans->layout != NULL)
		gbm_win_near_tie(output_rel, serial);
	add_path(output_rel, serial);
	if (is_safe && !scans->needs_focus)
		add_parallel_path(scans, table, output_rel, ngroups, nentries);
	return true;
}

static bool
keeps_dimension_rows(const GbmJoinLayout *layout)
{
	ListCell *cell;

	foreach (cell, layout != NULL ? layout->dimensions : NIL)
	{
		if (((const GbmLaidDimension *) lfirst(cell))->step->type == JOIN_RIGHT)
			return true;
	}
	return false;
}

/* PostgreSQL sorts all the rows for each DISTINCT aggregate, but charges for at most one. */
static int
count_uncharged_sorts(const GbmAggregation *aggregation)
{
	int nsorts = 0;

	for (int i = 0; i < aggregation->naccumulators; i++)
		nsorts += aggregation->accumulators[i].kind == GBM_ACCUMULATE_DISTINCT;
	return Max(0, nsorts - gbm_planner_costs_distinct_sort());
}

/* The path has only the shortlisted groups, so what stands above it is priced for those. */
static bool
add_tally_path(const Scans *counted, RelOptInfo *table, const RelOptInfo *input_rel,
               RelOptInfo *output_rel)
{
	GbmMatchedAggregation matched = gbm_match_for_tally(counted->root, table, counted->matched);
	Scans scans = {.root = counted->root,
	               .matched = &matched,
	               .layout = counted->layout,
	               .nbuckets = palloc0(list_length(matched.inputs) * sizeof(double))};
	GbmReasonCode obstacle = gbm_why_no_tally(&matched.aggregation);
	bool misses_limit =
		!matched.aggregation.shortlist.has_limit && gbm_wants_best_groups(scans.root);
	double nentries;

	if (obstacle != GBM_REASON_NONE)
	{
		gbm_decline(scans.root, table, NULL, obstacle, NULL);
		return false;
	}

	/* A group that a tally kept back would then come from the dimension, and seem empty. */
	if (keeps_dimension_rows(scans.layout))
	{
		matched.aggregation.shortlist = (GbmShortlist){0};
		matched.shortlist_exprs = matched.shortlist_clauses = NIL;
	}
	matched.aggregation.is_tallied = true;
	if (!plan_scans(&scans, table))
		return false;

	double ngroups = count_all_groups(&scans, input_rel->rows, &nentries);
	double nreturned = gbm_shortlisted_groups(scans.root, &matched, ngroups, input_rel->rows);
	double nmissed = Max(0, scans.ntallied_groups - ngroups);
	double nportions = gbm_portions_to_return(&matched.aggregation,
	                                          nreturned < ngroups ? nreturned : ngroups + nmissed);

	if (nreturned > MANY_CELLS && misses_limit)
		gbm_decline(scans.root, table, NULL, GBM_REASON_ALL_GROUPS, NULL);
	if (isinf(nportions))
		return false;

	Path *input = input_path(&scans, table, false);
	Path *path = make_path(&scans, output_rel, input, GBM_STAGE_WHOLE, nreturned, nreturned);
	Cost more =
		(nportions - 1) * input->total_cost + cpu_operator_cost * TALLIED_GROUP_STEPS * nreturned;

	path->rows =
		clamp_row_est(Min(nreturned, ngroups * clauselist_selectivity(scans.root, matched.having, 0,
	                                                                  JOIN_INNER, NULL)));
	path->startup_cost += more;
	path->total_cost += more;

	/* Returned groups cost both plans alike, until they exceed memory and the rival spills. */
	gbm_undercut_grouping(output_rel, path, nmissed * (nportions > 1 ? 1 : 1 - nreturned / ngroups),
	                      input_rel->rows * count_uncharged_sorts(&matched.aggregation));
	if (gbm_test_point("tally_costs"))
		path->startup_cost = path->total_cost = 0;
	path->parallel_safe &= is_safe_in_parallel(&scans, input_rel);
	add_path(output_rel, path);
	return true;
}

void
gbm_add_aggregate_paths(PlannerInfo *root, RelOptInfo *table, const GbmStar *star,
                        RelOptInfo *output_rel, const GbmMatchedAggregation *matched)
{
	Scans scans = {.root = root,
	               .matched = matched,
	               .nbuckets = palloc0(list_length(matched->inputs) * sizeof(double))};
	const RelOptInfo *input_rel = star != NULL ? star->rel : table;

	if (star != NULL && !plan_join(&scans, star))
		return;

	bool has_scans = plan_scans(&scans, table);
	bool has_path = has_scans && add_cell_paths(&scans, table, input_rel, output_rel);

	if (scans.is_crowded || (has_scans && !has_path) || gbm_test_point("tally_costs"))
		has_path |= add_tally_path(&scans, table, input_rel, output_rel);
	if (!has_path)
		return;
	if (table->fdw_private != NULL)
		gbm_drop_dearer_paths(root, output_rel, &path_methods);
	gbm_decline_if_outbid(root, table, output_rel, &path_methods);
}

static Plan *
plan_aggregate(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
               List *children)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.qual = lthird(path->custom_private);
	scan->flags = path->flags;
	scan->custom_plans = children;
	scan->custom_exprs = lfourth(path->custom_private);
	scan->custom_private = lappend(list_copy(linitial(path->custom_private)),
	                               gbm_list_shapes(root, linitial(children)));
	for (int i = 0; i < list_length(lsecond(path->custom_private)); i++)
		scan->custom_scan_tlist =
			lappend(scan->custom_scan_tlist,
		            makeTargetEntry(copyObjectImpl(list_nth(lsecond(path->custom_private), i)),
		                            (AttrNumber) (i + 1), NULL, false));
	scan->methods = &gbm_aggregate_methods;
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = GBM_AGGREGATE_NAME,
                                               .PlanCustomPath = plan_aggregate};
