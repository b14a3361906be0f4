/*
 * path.c
 *	  Chooses indexes and parameters for scans of one table, and turns a chosen path into a plan.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "query/match/reasons.h"
#include "scan/index_only_path.h"
#include "scan/node.h"
#include "scan/path.h"
#include "scan/repeats.h"
#include "storage/test_point.h"

/* What a sort or a hash above the scan spends on a row, and how many rows equal a heap page. */
#define CONSUMED_ROW_STEPS 25.0
#define CONSUMED_ROWS_PER_PAGE 10.0

static const CustomPathMethods path_methods;

bool
gbm_rel_is_scannable(RelOptInfo *rel, const RangeTblEntry *rte)
{
	return rte->rtekind == RTE_RELATION && !rte->inh && rte->tablesample == NULL &&
	       rel->indexlist != NIL && !IS_DUMMY_REL(rel);
}

Path *
gbm_make_scan_path(const GbmPushdown *pushdown, PathTarget *target, const GbmCost *cost,
                   double nrows, bool parallel)
{
	RelOptInfo *rel = pushdown->rel;
	int nworkers = 0;
	List *index_oids = NIL;
	ListCell *cell;

	if (parallel && rel->consider_parallel && pushdown->parameters == NULL)
		nworkers = compute_parallel_worker(rel, cost->npages, -1, max_parallel_workers_per_gather);
	nworkers = Min(nworkers, gbm_cost_useful_workers(cost));
	if (parallel && nworkers <= 0)
		return NULL;
	foreach (cell, pushdown->indexes)
		index_oids = lappend_oid(index_oids, ((GbmPlannedIndex *) lfirst(cell))->info->indexoid);

	CustomPath *custom = makeNode(CustomPath);
	Path *path = &custom->path;

	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = target;
	path->param_info = pushdown->parameters;
	path->parallel_aware = parallel;
	path->parallel_safe = rel->consider_parallel;
	path->parallel_workers = nworkers;
	path->rows = nrows;
	gbm_cost_apply(cost, path);
	path->startup_cost = path->total_cost;

	custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	custom->methods = &path_methods;
	custom->custom_private =
		list_make5(index_oids, pushdown->roles,
	               gbm_store_estimate(gbm_pushed_rows(pushdown) / Max(1, rel->pages)),
	               makeBoolean(parallel && cost->will_fall), makeBoolean(false));
	return path;
}

bool
gbm_path_is_scan(const Path *path)
{
	return IsA(path, CustomPath) && ((const CustomPath *) path)->methods == &path_methods;
}

void
gbm_scan_path_set_index_only(Path *path, bool is_index_only)
{
	llast(((CustomPath *) path)->custom_private) = makeBoolean(is_index_only);
}

/*
 * Returns the part of the cost that comes before the first row.  The scan decodes the given
 * columns, or if that is NULL, it fetches its rows.
 */
static Cost
estimate_cost(const GbmPushdown *pushdown, const GbmColumnSet *decoded, double nrows, GbmCost *cost)
{
	RelOptInfo *rel = pushdown->rel;
	List *filters = gbm_pushdown_clauses(pushdown, GBM_CLAUSE_FILTER);
	GbmFetches fetches = {.nrows = gbm_pushed_rows(pushdown),
	                      .heap_share = 1,
	                      .clustering = gbm_clustering(pushdown),
	                      .nloops = gbm_expected_loops(pushdown->root, pushdown->parameters)};
	GbmEngineWork work = {0};
	QualCost filter;

	gbm_work_add_predicates(&work, pushdown, pushdown->predicates);
	work.nbytes *= gbm_clustered_segment_share(&fetches.clustering,
	                                           gbm_planned_index_view(linitial(pushdown->indexes)));
	gbm_cost_add_preparation(cost, pushdown);
	if (decoded != NULL)
		gbm_cost_add_decoding(cost, pushdown, *decoded, work, &fetches);
	else
		gbm_cost_add_request(cost, &work);
	cost_qual_eval(&filter, filters, pushdown->root);
	cost->setup += filter.startup + rel->reltarget->cost.startup;

	Cost startup = cost->setup + cost->shared * Min(1, GBM_SMALL_WINDOW_ROWS / fetches.nrows);

	if (decoded == NULL)
		gbm_cost_add_fetches(cost, pushdown->root, rel, &fetches);
	gbm_cost_add_long_values(cost, rel, fetches.nrows,
	                         gbm_value_bytes(pushdown->root, rel, filters));
	cost->shared += filter.per_tuple * fetches.nrows + rel->reltarget->cost.per_tuple * nrows;
	return startup;
}

/*
 * Workers also share whatever the plan does with the rows, such as a sort.  The scan's own cost
 * says nothing of that, least of all when it decodes them, so here a row counts as such work too.
 */
static Path *
make_parallel_path(const GbmPushdown *pushdown, const GbmCost *cost, double nrows)
{
	GbmCost whole = *cost;

	whole.shared += cpu_operator_cost * CONSUMED_ROW_STEPS * nrows;
	whole.npages = Max(cost->npages, Min(pushdown->rel->pages, nrows / CONSUMED_ROWS_PER_PAGE));

	Path *path = gbm_make_scan_path(pushdown, pushdown->rel->reltarget, &whole, nrows, true);

	if (path != NULL)
	{
		path->rows = nrows;
		gbm_cost_apply(cost, path);
	}
	return path;
}

/*
 * What the handicap grows by if the rows are then sorted by one process.  The planner thinks a sort
 * cheaper than gathering its rows, so a scan that costs next to nothing would never get workers.
 */
static Cost
serial_sort_handicap(const GbmPushdown *pushdown, const GbmCost *cost, double nrows)
{
	Cost work = cost->setup + cost->shared;
	Cost with_sort = work + cpu_operator_cost * CONSUMED_ROW_STEPS * nrows;

	if (pushdown->root->query_pathkeys == NIL ||
	    gbm_cost_handicap(pushdown->rel, work, cost->disk) > 0)
		return 0;
	return gbm_cost_handicap(pushdown->rel, with_sort, cost->disk);
}

static void
add_paths_of(const GbmPushdown *pushdown, const GbmColumnSet *decoded)
{
	RelOptInfo *rel = pushdown->rel;
	double nrows = pushdown->parameters ? pushdown->parameters->ppi_rows : rel->rows;
	GbmCost cost = {0};
	Cost startup = estimate_cost(pushdown, decoded, nrows, &cost);
	double factor = gbm_repeat_factor(pushdown->root, rel, pushdown->parameters, &cost);
	Path *serial = gbm_make_scan_path(pushdown, rel->reltarget, &cost, nrows, false);
	Path *parallel = make_parallel_path(pushdown, &cost, nrows);

	gbm_scan_path_set_index_only(serial, decoded != NULL);
	serial->startup_cost = startup * factor;
	serial->total_cost *= factor;
	if (parallel != NULL)
	{
		/* Partitions share one Gather, whose cost cannot be told from here. */
		Cost launch = IS_OTHER_REL(rel) ? 0 : gbm_cost_of_workers(parallel->parallel_workers);

		serial->total_cost += serial_sort_handicap(pushdown, &cost, nrows);
		gbm_scan_path_set_index_only(parallel, decoded != NULL);
		parallel->startup_cost = Min(serial->startup_cost, parallel->total_cost) + launch;
		parallel->total_cost += launch;
		add_partial_path(rel, parallel);
	}
	add_path(rel, serial);
	gbm_decline_if_outbid(pushdown->root, rel, rel, &path_methods);
}

static bool
gains_from_parameters(const GbmPushdown *pushdown)
{
	int nown = list_length(pushdown->rel->baserestrictinfo);

	return pushdown->parameters == NULL ||
	       bms_equal(pushdown->parameters->ppi_req_outer, pushdown->rel->lateral_relids) ||
	       list_member_int(list_copy_tail(pushdown->roles, nown), GBM_CLAUSE_PUSHED);
}

static bool
driver_drops_rows(const GbmPushdown *pushdown)
{
	return ((GbmPlannedIndex *) linitial(pushdown->indexes))->info->indpred != NIL ||
	       ((pushdown->size.indexes & 1) && list_member_int(pushdown->roles, GBM_CLAUSE_PUSHED));
}

/* Returns whether the scan is worth offering as one that fetches its rows. */
static bool
add_fetching_paths(const GbmPushdown *pushdown)
{
	if (!gains_from_parameters(pushdown) || !driver_drops_rows(pushdown) ||
	    gbm_test_point("fetching_paths"))
		return false;
	add_paths_of(pushdown, NULL);
	return true;
}

/* A driver that spares the heap is of use even if it answers no clause. */
static void
add_decoding_paths(const GbmPushdown *pushdown)
{
	GbmColumnSet columns;

	if (gains_from_parameters(pushdown) && gbm_pushdown_is_covered(pushdown, &columns))
		add_paths_of(pushdown, &columns);
}

/* Each index alone, and all together, led by the one that answers most or by one that covers. */
static void
add_paths_with(PlannerInfo *root, RelOptInfo *rel, List *indexes, Relids required_outer)
{
	ParamPathInfo *parameters = get_baserel_parampathinfo(root, rel, required_outer);
	GbmPlannedIndex *driver = linitial(indexes);
	int most_leaves = 0;
	GbmColumnSet columns;
	ListCell *cell;

	foreach (cell, indexes)
	{
		GbmPushdown *alone = gbm_push_down(root, parameters, lfirst(cell), NIL, NIL);

		if (add_fetching_paths(alone) && alone->size.nleaves >= most_leaves)
		{
			driver = lfirst(cell);
			most_leaves = alone->size.nleaves;
		}
		add_decoding_paths(alone);
		if (list_length(indexes) == 1 || !list_member_int(alone->roles, GBM_CLAUSE_FILTER) ||
		    !gbm_index_covers_output(root, lfirst(cell), &columns))
			continue;

		GbmPushdown *helped = gbm_push_down(root, parameters, lfirst(cell), indexes, NIL);

		if (helped->scope.nindexes > 1)
			add_decoding_paths(helped);
	}
	if (list_length(indexes) == 1)
		return;

	GbmPushdown *together = gbm_push_down(root, parameters, driver, indexes, NIL);

	if (!(together->size.indexes & 1) && together->scope.nindexes > 1)
		together = gbm_push_down(root, parameters, lsecond(together->indexes), indexes, NIL);
	if (together->scope.nindexes > 1)
		add_fetching_paths(together);
}

static bool
is_index_column(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class,
                EquivalenceMember *member, void *index)
{
	GbmScope scope = {.varno = (int) rel->relid, .nindexes = 1, .indexes = {index}};
	GbmColumnRef ref;

	return gbm_scope_find_scalar(&scope, (Node *) member->em_expr, &ref);
}

/* The join clauses that could be pushed if their other side were a parameter. */
static List *
join_clauses(PlannerInfo *root, RelOptInfo *rel, List *indexes)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach (cell, rel->joininfo)
	{
		if (join_clause_is_movable_to(lfirst(cell), rel))
			clauses = lappend(clauses, lfirst(cell));
	}
	foreach (cell, rel->has_eclass_joins ? indexes : NIL)
	{
		const GbmIndex *index = ((GbmPlannedIndex *) lfirst(cell))->index;

		/* One call serves one column. */
		for (int i = 0; i < index->ncolumns; i++)
		{
			GbmIndex column = {index->relation, 1, &index->exprs[i], &index->types[i]};

			clauses = list_concat(
				clauses, generate_implied_equalities_for_column(root, rel, is_index_column, &column,
			                                                    rel->lateral_referencers));
		}
	}
	return clauses;
}

static bool
has_relids(List *sets, Relids relids)
{
	ListCell *cell;

	foreach (cell, sets)
	{
		if (bms_equal(lfirst(cell), relids))
			return true;
	}
	return false;
}

void
gbm_add_scan_paths(PlannerInfo *root, RelOptInfo *rel)
{
	List *indexes = gbm_planned_indexes_open(rel);
	ListCell *cell;

	if (indexes == NIL)
		return;

	List *outer_sets = list_make1(rel->lateral_relids);
	List *clauses = join_clauses(root, rel, indexes);

	foreach (cell, clauses)
	{
		Relids outer = bms_del_members(
			bms_union(lfirst_node(RestrictInfo, cell)->clause_relids, rel->lateral_relids),
			rel->relids);

		if (!has_relids(outer_sets, outer))
			outer_sets = lappend(outer_sets, outer);
	}
	foreach (cell, outer_sets)
		add_paths_with(root, rel, indexes, lfirst(cell));
	gbm_planned_indexes_close(indexes);
}

/*
 * Roles go by place in the list of clauses, not by pointer, because a partitionwise join rewrites
 * the join clauses after the path is made.
 */
static Plan *
plan_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *ordered_clauses,
          List *children)
{
	CustomScan *scan = makeNode(CustomScan);
	List *clauses = gbm_scan_clauses(rel, path->path.param_info);
	List *roles = lsecond(path->custom_private);
	GbmScanPlan plan = {.index_oids = linitial(path->custom_private),
	                    .rows_per_block = gbm_load_estimate(lthird(path->custom_private)),
	                    .is_index_only = boolVal(llast(path->custom_private)),
	                    .may_stop_early = root->tuple_fraction > 0 && !root->parse->hasAggs &&
	                                      root->query_pathkeys == NIL};
	ListCell *cell;

	/* Workers that are needed only for the time being must not stay in a cached plan. */
	root->glob->transientPlan |= boolVal(lfourth(path->custom_private));
	foreach (cell, ordered_clauses)
	{
		RestrictInfo *clause = lfirst(cell);
		int place = 0;

		while (list_nth(clauses, place) != clause)
			place++;

		int role = list_nth_int(roles, place);
		List **list = role == GBM_CLAUSE_PUSHED    ? &plan.pushed
		              : role == GBM_CLAUSE_IMPLIED ? &plan.implied
		                                           : &scan->scan.plan.qual;

		if (role != GBM_CLAUSE_GATING)
			*list = lappend(*list, clause->clause);
	}
	scan->scan.plan.targetlist = tlist;
	scan->scan.scanrelid = rel->relid;
	scan->flags = path->flags;
	scan->methods = &gbm_scan_methods;
	gbm_scan_plan_store(&plan, scan);
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = GBM_SCAN_NAME,
                                               .PlanCustomPath = plan_scan};
