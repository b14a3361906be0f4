/*
 * path.c
 *	  Prices a star's join, puts it over narrowed scans, and turns a chosen path into a plan.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "join/key.h"
#include "join/node.h"
#include "join/pair.h"
#include "join/path.h"
#include "query/bind/bucket_edges.h"
#include "query/bind/lookup.h"
#include "scan/index_only_path.h"
#include "scan/partitions.h"
#include "scan/path.h"
#include "scan/repeats.h"

/* In steps of cpu_operator_cost, as in scan/cost.h */
#define PROBE_STEPS 6.0
#define SWEPT_KEY_STEPS 15.0
#define BUCKET_STEPS 100.0
#define UNCUT_ROW_STEPS 20.0
#define PAIR_PROBE_STEPS 40.0

/* For each half of a pair, an engine computes and searches as long as it decodes so many rows. */
#define PAIR_DECODINGS 2.0

/* A dimension that keeps more of the rows than this is as well joined by PostgreSQL. */
#define MAX_NARROWING_SHARE 0.5

/* Margins by which a table is sure to be within that share, and to fit in memory */
#define SURE_SHARE 0.9
#define SMALL_ROW_BYTES 128

typedef struct Facts
{
	const GbmJoinLayout *layout;
	GbmPartitionScans scans;
} Facts;

typedef struct Partition
{
	const GbmJoinLayout *layout;
	PathTarget *target;
	List *keys;
	Path *serial;
	Path *parallel;
} Partition;

static const CustomPathMethods path_methods;

static double
count_codes(const GbmView *view, int column)
{
	double ncodes = 0;

	for (int i = 0; i < view->nsegments; i++)
		ncodes += (double) view->segments[i].columns[column].ncodes;
	return ncodes;
}

/* The backend cuts each segment's times, and fetches the rows of a segment that cannot be cut. */
static void
add_buckets(GbmCost *cost, GbmEngineWork *work, const GbmPushdown *pushdown, GbmBucket *bucket,
            double nrows)
{
	const GbmView *view = gbm_planned_index_view(linitial(pushdown->indexes));
	double width = gbm_bucket_width(bucket);
	double nuncut = 0;

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegmentColumn *column = &view->segments[i].columns[bucket->ref.column];

		if (!gbm_lookup_can_cut(bucket, width, column))
			nuncut += view->segments[i].nrows;
		else if (column->ncodes > 0)
			cost->setup += cpu_operator_cost * BUCKET_STEPS *
			               Min((double) (column->max_key - column->min_key) / width + 1,
			                   (double) column->ncodes);
	}
	work->ndecoded_rows += nrows;

	double share = Min(1, nuncut / Max(1, pushdown->rel->tuples));

	if (share == 0)
		return;
	gbm_cost_add_fetches(
		cost, pushdown->root, pushdown->rel,
		&(GbmFetches){.nrows = gbm_pushed_rows(pushdown) * share, .heap_share = share});
	cost->shared += cpu_operator_cost * UNCUT_ROW_STEPS * gbm_pushed_rows(pushdown) * share;
}

static void
add_lookup(GbmCost *cost, GbmEngineWork *work, const GbmView *view, int column, Oid opno,
           double nrows)
{
	gbm_work_add_lookup(work, view, column, nrows);
	if (!gbm_operator_joins_integers(opno))
		cost->setup += cpu_operator_cost * SWEPT_KEY_STEPS * count_codes(view, column);
}

double
gbm_cost_add_narrowing(GbmCost *cost, GbmEngineWork *work, const GbmPushdown *pushdown,
                       const GbmJoinLayout *layout, List *keys, bool is_cautious)
{
	const GbmView *view = gbm_planned_index_view(linitial(pushdown->indexes));
	double nrows = gbm_pushed_rows(pushdown);
	double share = 1;
	ListCell *cell;
	ListCell *key;

	forboth (cell, layout->dimensions, key, keys)
	{
		const GbmStarDimension *step = ((GbmLaidDimension *) lfirst(cell))->step;
		GbmFactKey found = gbm_layout_fact_key(&pushdown->scope, lfirst(key), step->opno);
		List *halves = gbm_pair_halves(lfirst(key), step->opno);

		if (found.column < 0)
			continue;
		if (found.bucket != NULL)
			add_buckets(cost, work, pushdown, found.bucket, nrows * share);
		if (halves == NIL)
			add_lookup(cost, work, view, found.column, step->opno, nrows * share);
		for (int i = 0; i < list_length(halves); i++)
		{
			add_lookup(cost, work, view, i == 0 ? found.column : found.second_column,
			           gbm_pair_operator(list_nth(halves, i)), nrows * share);
			work->ndecoded_rows += PAIR_DECODINGS * nrows * share;
		}
		if (step->type == JOIN_ANTI)
			share *= Min(1, step->share);
		else if (step->type != JOIN_LEFT)
			share *= Min(1, step->share *
			                    (is_cautious ? gbm_underestimate(layout->root, step->rel) : 1));
	}
	return share;
}

static Node *
make_clause(const GbmStarDimension *step, Node *key)
{
	if (step->not_in != NULL)
		return (Node *) step->not_in;

	Const *other = makeNullConst(exprType(step->own_key), exprTypmod(step->own_key),
	                             exprCollation(step->own_key));

	return (Node *) make_opclause(step->opno, BOOLOID, false, (Expr *) key, (Expr *) other,
	                              InvalidOid, step->collation);
}

/* A dimension is read before the first row, and by each parallel participant in full. */
static bool
add_child(CustomPath *custom, const GbmLaidDimension *dimension)
{
	Path *path = &custom->path;
	Path *child = path->parallel_workers > 0 ? dimension->safe_path : dimension->path;
	const SubPlan *not_in = dimension->step->not_in;

	if (not_in == NULL && child == NULL)
		return false;
	path->startup_cost += not_in != NULL ? not_in->startup_cost : child->total_cost;
	path->total_cost += not_in != NULL ? not_in->startup_cost : child->total_cost;
	if (not_in != NULL)
		return true;
	custom->custom_paths = lappend(custom->custom_paths, child);
	path->parallel_safe &= child->parallel_safe;
	gbm_path_inherit_disabled(path, child);
	return true;
}

static bool
add_dimensions(CustomPath *custom, const GbmJoinLayout *layout, GbmJoinPlan *plan)
{
	ListCell *cell;
	ListCell *key;

	forboth (cell, layout->dimensions, key, layout->keys)
	{
		const GbmLaidDimension *dimension = lfirst(cell);

		if (!add_child(custom, dimension))
			return false;
		plan->clauses = lappend(plan->clauses, make_clause(dimension->step, lfirst(key)));
		plan->types = lappend_int(plan->types, dimension->step->type);
		plan->by_index = lappend_int(plan->by_index, dimension->by_index);
		plan->unique = lappend_int(plan->unique, dimension->step->is_unique);
	}
	return true;
}

static double
probe_steps(const GbmJoinLayout *layout)
{
	double steps = 0;
	ListCell *cell;

	foreach (cell, layout->dimensions)
		steps +=
			((GbmLaidDimension *) lfirst(cell))->step->is_pair ? PAIR_PROBE_STEPS : PROBE_STEPS;
	return steps;
}

static Path *
make_path(const GbmJoinLayout *layout, Path *facts, PathTarget *target, double nrows,
          bool is_counted)
{
	CustomPath *custom = makeNode(CustomPath);
	Path *path = &custom->path;
	CustomScan *scan = makeNode(CustomScan);
	GbmJoinPlan plan = {.is_counted = is_counted};
	QualCost filters;

	cost_qual_eval(&filters, layout->filters, layout->root);
	path->pathtype = T_CustomScan;
	path->parent = layout->star->rel;
	path->pathtarget = target;
	path->parallel_safe = facts->parallel_safe && path->parent->consider_parallel;
	path->parallel_workers = facts->parallel_workers;
	path->rows = clamp_row_est(nrows);
	path->startup_cost = facts->startup_cost + filters.startup + target->cost.startup;
	path->total_cost =
		facts->total_cost + filters.startup + target->cost.startup +
		Max(facts->rows, nrows) * (cpu_operator_cost * probe_steps(layout) + filters.per_tuple) +
		nrows * (cpu_tuple_cost + target->cost.per_tuple);
	gbm_path_inherit_disabled(path, facts);
	custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	custom->custom_paths = list_make1(facts);
	custom->methods = &path_methods;
	if (!add_dimensions(custom, layout, &plan) ||
	    (path->parallel_workers > 0 && !path->parallel_safe))
		return NULL;
	gbm_join_plan_store(&plan, scan);
	custom->custom_private =
		list_make4(scan->custom_exprs, scan->custom_private, layout->columns, layout->filters);
	return path;
}

static PathTarget *
make_target(PlannerInfo *root, List *exprs)
{
	PathTarget *target = create_empty_pathtarget();

	target->exprs = exprs;
	return set_pathtarget_cost_width(root, target);
}

Path *
gbm_make_counted_join_path(const GbmJoinLayout *layout, Path *facts, List *outputs)
{
	return make_path(layout, facts, make_target(layout->root, outputs), facts->rows, true);
}

/*
 * Fetching many times the expected rows would be far slower than a sequential scan, so the scan is
 * priced for the most that it may return.  It decodes the columns, if they are given.
 */
static GbmCost
cost_narrowed_scan(const GbmJoinLayout *layout, const GbmPushdown *pushdown, List *keys,
                   const GbmColumnSet *decoded)
{
	GbmCost cost = {0};
	GbmEngineWork work = {0};
	double share = gbm_cost_add_narrowing(&cost, &work, pushdown, layout, keys, true);
	GbmFetches fetches = {.nrows = clamp_row_est(gbm_pushed_rows(pushdown) * share),
	                      .heap_share = 1,
	                      .clustering = gbm_clustering(pushdown)};
	QualCost filter;

	gbm_work_add_predicates(&work, pushdown, pushdown->predicates);
	gbm_cost_add_preparation(&cost, pushdown);
	if (decoded != NULL)
		gbm_cost_add_decoding(&cost, pushdown, *decoded, work, &fetches);
	else
	{
		gbm_cost_add_request(&cost, &work);
		gbm_cost_add_fetches(&cost, layout->root, pushdown->rel, &fetches);
	}
	cost_qual_eval(&filter, gbm_pushdown_clauses(pushdown, GBM_CLAUSE_FILTER), layout->root);
	cost.setup += filter.startup;
	cost.shared += filter.per_tuple * fetches.nrows;
	return cost;
}

/* Keeps the scan if it is the partition's cheapest so far. */
static void
try_scan(Partition *partition, const GbmPushdown *pushdown, const GbmColumnSet *decoded)
{
	GbmCost cost = cost_narrowed_scan(partition->layout, pushdown, partition->keys, decoded);
	double share = gbm_cost_add_narrowing(&(GbmCost){0}, &(GbmEngineWork){0}, pushdown,
	                                      partition->layout, partition->keys, false);
	double nrows = clamp_row_est(pushdown->rel->rows * share);
	Path *serial = gbm_make_scan_path(pushdown, partition->target, &cost, nrows, false);

	if (partition->serial != NULL && partition->serial->total_cost <= serial->total_cost)
		return;
	partition->serial = serial;
	partition->parallel = gbm_make_scan_path(pushdown, partition->target, &cost, nrows, true);
	gbm_scan_path_set_index_only(serial, decoded != NULL);
	if (partition->parallel != NULL)
		gbm_scan_path_set_index_only(partition->parallel, decoded != NULL);
}

/* The expressions are two lists: the partition's columns, and its keys. */
static bool
add_narrowed_scan(RelOptInfo *rel, Node *exprs, void *argument)
{
	Facts *facts = argument;
	PlannerInfo *root = facts->layout->root;
	Partition partition = {.layout = facts->layout,
	                       .target = make_target(root, linitial((List *) exprs)),
	                       .keys = lsecond((List *) exprs)};
	List *indexes = gbm_planned_indexes_open(rel);
	GbmColumnSet columns;
	ListCell *cell;

	foreach (cell, indexes)
	{
		GbmPushdown *pushdown = gbm_push_down(root, NULL, lfirst(cell), indexes, NIL);

		try_scan(&partition, pushdown, NULL);
		if (gbm_pushdown_is_covered(pushdown, &columns))
			try_scan(&partition, pushdown, &columns);
	}
	gbm_planned_indexes_close(indexes);
	if (partition.serial != NULL)
		gbm_partition_scans_add(&facts->scans, partition.serial, partition.parallel);
	return partition.serial != NULL;
}

/* Other stars are left to PostgreSQL's joins above a smaller one, which keeps planning cheap. */
static bool
every_dimension_narrows(const GbmStar *star)
{
	ListCell *cell;

	foreach (cell, star->dimensions)
	{
		const GbmStarDimension *step = lfirst(cell);

		if (step->type == JOIN_LEFT || step->type == JOIN_RIGHT ||
		    step->share > MAX_NARROWING_SHARE)
			return false;
	}
	return true;
}

static bool
has_unique_index(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, rel->indexlist)
	{
		if (lfirst_node(IndexOptInfo, cell)->unique)
			return true;
	}
	return false;
}

/*
 * Is there one more small table that will narrow the fact table further?  The star with that one is
 * then offered in place of this, so that n such tables make one path and not 2^n.
 */
static bool
will_be_narrowed_further(PlannerInfo *root, const GbmStar *star)
{
	for (int relid = 1; relid < root->simple_rel_array_size && root->join_info_list == NIL; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel != NULL && rel->reloptkind == RELOPT_BASEREL &&
		    !bms_is_member(relid, star->rel->relids) && rel->tuples < star->fact_tuples &&
		    rel->rows <= rel->tuples * MAX_NARROWING_SHARE * SURE_SHARE &&
		    rel->rows * (SMALL_ROW_BYTES + rel->reltarget->width) <
		        (double) get_hash_memory_limit() &&
		    has_unique_index(rel) && have_relevant_eclass_joinclause(root, star->fact, rel))
			return true;
	}
	return false;
}

void
gbm_add_join_paths(PlannerInfo *root, const GbmStar *star)
{
	RelOptInfo *rel = star->rel;
	GbmJoinLayout *layout = every_dimension_narrows(star) && !will_be_narrowed_further(root, star)
	                            ? gbm_join_layout(root, star, rel->reltarget->exprs)
	                            : NULL;
	Facts facts = {.layout = layout,
	               .scans.must_serve_all = layout != NULL && layout->subplans != NIL};

	if (layout == NULL || !gbm_plan_dimensions(layout, false) ||
	    !gbm_plan_partitions(
			root, star->fact,
			list_make2(layout->fact_columns, gbm_layout_localise(layout, (Node *) layout->keys)),
			add_narrowed_scan, &facts, &facts.scans))
		return;

	Path *serial =
		gbm_partition_scans_append(root, star->fact, &facts.scans, layout->fact_columns, false);
	double fanout = rel->rows / Max(1, serial->rows);

	add_path(rel, make_path(layout, serial, rel->reltarget, rel->rows, false));
	if (!rel->consider_parallel || !gbm_partition_scans_may_be_parallel(&facts.scans))
		return;

	Path *partial =
		gbm_partition_scans_append(root, star->fact, &facts.scans, layout->fact_columns, true);
	Path *path = make_path(layout, partial, rel->reltarget, partial->rows * fanout, false);

	if (path == NULL)
		return;
	path->startup_cost += gbm_cost_of_workers(path->parallel_workers);
	path->total_cost += gbm_cost_of_workers(path->parallel_workers);
	add_partial_path(rel, path);
}

static Plan *
plan_join(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
          List *children)
{
	CustomScan *scan = makeNode(CustomScan);
	ListCell *cell;

	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.qual = lfourth(path->custom_private);
	scan->flags = path->flags;
	scan->custom_plans = children;
	scan->custom_exprs = linitial(path->custom_private);
	scan->custom_private = lsecond(path->custom_private);
	foreach (cell, (List *) lthird(path->custom_private))
		scan->custom_scan_tlist =
			lappend(scan->custom_scan_tlist,
		            makeTargetEntry(copyObjectImpl(lfirst(cell)),
		                            (AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	scan->methods = &gbm_join_methods;
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = GBM_JOIN_NAME,
                                               .PlanCustomPath = plan_join};
