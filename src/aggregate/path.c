/*
 * path.c
 *	  Puts an aggregate node over the scans of a table's partitions, with or without a Gather.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "aggregate/node.h"
#include "aggregate/combiner.h"
#include "parser/parsetree.h"
#include "aggregate/path.h"
#include "aggregate/input_path.h"
#include "query/match/reasons.h"
#include "scan/path.h"

typedef struct Scans
{
	PlannerInfo *root;
	const GbmMatchedAggregation *matched;
	List *serial;
	List *parallel;     /* for each table that can have one */
	List *not_parallel; /* the serial paths of the others */
	int nworkers;
	double most_cells; /* that have rows, in any one table */
	double *nbuckets;  /* by input, over all the tables */
} Scans;

static const CustomPathMethods path_methods;

static RelOptInfo *
live_child(PlannerInfo *root, const RelOptInfo *parent, const AppendRelInfo *link)
{
	RelOptInfo *child =
		link->parent_relid == parent->relid ? root->simple_rel_array[link->child_relid] : NULL;

	return child != NULL && !IS_DUMMY_REL(child) ? child : NULL;
}

bool
gbm_table_may_aggregate(PlannerInfo *root, RelOptInfo *table)
{
	ListCell *cell;

	if (table->rtekind != RTE_RELATION || !bms_is_empty(table->lateral_relids))
		return false;
	if (!planner_rt_fetch(table->relid, root)->inh)
	{
		foreach (cell, table->indexlist)
		{
			if (gbm_index_is_ours(lfirst(cell)))
				return true;
		}
		return false;
	}
	foreach (cell, root->append_rel_list)
	{
		RelOptInfo *child = live_child(root, table, lfirst(cell));

		if (child != NULL)
			return gbm_table_may_aggregate(root, child);
	}
	return false;
}

/* False if some table that may have rows cannot be aggregated from its bitmaps. */
static bool
collect_scans(Scans *scans, RelOptInfo *rel, List *inputs)
{
	PlannerInfo *root = scans->root;
	const RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	GbmAggregateScan scan;
	ListCell *cell;

	if (rte->inh)
	{
		foreach (cell, root->append_rel_list)
		{
			AppendRelInfo *link = lfirst(cell);
			RelOptInfo *child = live_child(root, rel, link);

			if (child != NULL &&
			    !collect_scans(scans, child,
			                   (List *) adjust_appendrel_attrs(root, (Node *) inputs, 1, &link)))
				return false;
		}
		return true;
	}
	if (!gbm_rel_is_scannable(rel, rte))
	{
		gbm_decline(root, rel, NULL, GBM_REASON_NO_INDEX, NULL);
		return false;
	}
	if (!gbm_plan_aggregate_scan(root, rel, &scans->matched->aggregation, inputs, &scan))
		return false;

	scans->serial = lappend(scans->serial, scan.serial);
	if (scan.parallel != NULL)
	{
		scans->parallel = lappend(scans->parallel, scan.parallel);
		scans->nworkers = Max(scans->nworkers, scan.parallel->parallel_workers);
		scans->most_cells = Max(scans->most_cells, scan.nfilled_cells);
	}
	else
		scans->not_parallel = lappend(scans->not_parallel, scan.serial);
	for (int input = 0; input < list_length(inputs); input++)
		scans->nbuckets[input] += scan.nbuckets[input];
	return true;
}

/* The planner takes a bucket to have as many values as its column, so those are counted apart. */
static double
count_groups(const Scans *scans, double nrows, uint32 set, int distinct_input)
{
	const GbmAggregation *aggregation = &scans->matched->aggregation;
	List *exprs = NIL;
	double ngroups = 1;

	for (int key = 0; key <= aggregation->nkeys; key++)
	{
		int input = key == aggregation->nkeys ? distinct_input
		            : set & (1u << key)       ? aggregation->keys[key].input
		                                      : GBM_NO_INPUT;

		if (input != GBM_NO_INPUT && scans->nbuckets[input] > 0)
			ngroups *= scans->nbuckets[input];
		else if (input != GBM_NO_INPUT)
			exprs = lappend(exprs, list_nth(scans->matched->inputs, input));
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
		ngroups += count_groups(scans, nrows, aggregation->sets[set], GBM_NO_INPUT);
		for (int i = 0; i < aggregation->naccumulators; i++)
		{
			if (gbm_asks(&aggregation->accumulators[i], GBM_ASKS_AXIS))
				*nentries += count_groups(scans, nrows, aggregation->sets[set],
				                          aggregation->accumulators[i].argument.input);
		}
	}
	*nentries += ngroups;
	return ngroups;
}

static Path *
append_scans(const Scans *scans, RelOptInfo *table, bool parallel)
{
	List *whole = parallel ? scans->not_parallel : scans->serial;
	List *partial = parallel ? scans->parallel : NIL;

	if (!planner_rt_fetch(table->relid, scans->root)->inh)
		return parallel ? linitial(partial) : linitial(whole);

	AppendPath *append =
		create_append_path(scans->root, table, list_copy(whole), list_copy(partial), NIL, NULL,
	                       parallel ? scans->nworkers : 0, parallel && enable_parallel_append, -1);

	append->path.pathtarget = create_empty_pathtarget();
	append->path.pathtarget->exprs = scans->matched->inputs;
	set_pathtarget_cost_width(scans->root, append->path.pathtarget);
	return &append->path;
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
	custom->custom_private =
		list_make3(gbm_aggregation_store(&matched->aggregation, stage),
	               is_partial ? path->pathtarget->exprs : matched->outputs, having);
	custom->methods = &path_methods;
	return path;
}

static void
add_parallel_path(const Scans *scans, RelOptInfo *table, RelOptInfo *output_rel, double ngroups,
                  double nentries)
{
	Path *partial = make_path(scans, output_rel, append_scans(scans, table, true),
	                          GBM_STAGE_PARTIAL, ngroups, nentries);
	double ngathered = Max(nentries * (partial->parallel_workers + 1), scans->most_cells);
	GatherPath *gather =
		create_gather_path(scans->root, output_rel, partial, partial->pathtarget, NULL, &ngathered);

	gather->path.total_cost += gbm_cost_of_workers(partial->parallel_workers);
	add_path(output_rel,
	         make_path(scans, output_rel, &gather->path, GBM_STAGE_FINAL, ngroups, nentries));
}

void
gbm_add_aggregate_paths(PlannerInfo *root, RelOptInfo *table, RelOptInfo *output_rel,
                        const GbmMatchedAggregation *matched)
{
	Scans scans = {.root = root,
	               .matched = matched,
	               .nbuckets = palloc0(list_length(matched->inputs) * sizeof(double))};
	double nentries;

	if (!collect_scans(&scans, table, matched->inputs) || scans.serial == NIL)
		return;

	double ngroups = count_all_groups(&scans, table->rows, &nentries);
	double nbytes = nentries * sizeof(GbmGroup) +
	                ngroups * matched->aggregation.naccumulators * sizeof(GbmState);

	if (nbytes > (double) get_hash_memory_limit())
	{
		gbm_decline(root, table, NULL, GBM_REASON_TOO_MANY_GROUPS, NULL);
		return;
	}

	bool is_safe = table->consider_parallel && is_parallel_safe(root, (Node *) matched->inputs);
	Path *serial = make_path(&scans, output_rel, append_scans(&scans, table, false),
	                         GBM_STAGE_WHOLE, ngroups, nentries);

	serial->parallel_safe &= is_safe;
	add_path(output_rel, serial);
	if (is_safe && scans.parallel != NIL && (scans.not_parallel == NIL || enable_parallel_append))
		add_parallel_path(&scans, table, output_rel, ngroups, nentries);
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
	scan->custom_private = linitial(path->custom_private);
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
