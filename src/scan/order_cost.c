/*
 * order_cost.c
 *	  Prices the counts and bands of an ordered scan, and weighs them against a btree and a sort.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_am.h"
#include "catalog/pg_statistic.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "scan/index_only_path.h"
#include "scan/order_cost.h"

/* The calls that count before the first band, and the share of the matches that each decodes. */
#define COUNTING_CALLS 2.0
#define COUNTED_SHARE 0.5

/* In steps of cpu_operator_cost, as in scan/cost.h. */
#define BAND_STEPS 2500.0
#define LADDER_STEPS 500.0
#define COMPARISON_STEPS 2.0
#define JOINED_ROW_STEPS 500.0

/* A btree's visit to a cached row: on the same page as the one before, and on another. */
#define NEAR_ROW_STEPS 15.0
#define FAR_ROW_STEPS 100.0

/*
 * The share of a sequential scan's work that reading every match may be priced at.  Fetching all
 * the rows of a page one by one takes half as long again as its price says.
 */
#define BEARABLE_SHARE 0.7

typedef struct Estimate
{
	const GbmPushdown *pushdown;
	const GbmOrderPlan *plan;
	const GbmColumnSet *decoded;
	const GbmView *view;
	GbmEngineWork work;       /* of the pushed clauses and the first key, on the whole table */
	GbmClustering clustering; /* of all matches */
	double key_weight;        /* how near the heap is to the first key's order */
	Cost row;                 /* of the scan's Filter */
} Estimate;

static GbmColumnRef
column_of(const List *key)
{
	return (GbmColumnRef){0, (int) list_nth_oid(key, GBM_SORT_COLUMN)};
}

static GbmClustering
clustering_of_band(const Estimate *estimate, double nrows)
{
	const GbmClustering *all = &estimate->clustering;
	GbmClustering band = {gbm_clustered_heap_share(all) * nrows / estimate->plan->nmatches,
	                      estimate->key_weight};

	return gbm_clustered_heap_share(&band) < gbm_clustered_heap_share(all) ? band : *all;
}

static GbmEngineWork
work_for_band(const Estimate *estimate, const GbmClustering *clustering)
{
	double share = gbm_clustered_segment_share(clustering, estimate->view);

	return (GbmEngineWork){estimate->work.nbytes * share, estimate->work.ndecoded_rows * share};
}

/* Adds the cost of reading so many bands of this size, but not that of sorting them. */
static void
add_bands(GbmCost *cost, const Estimate *estimate, double nbands, double nrows)
{
	const GbmPushdown *pushdown = estimate->pushdown;
	GbmFetches fetches = {
		.nrows = nrows, .heap_share = 1, .clustering = clustering_of_band(estimate, nrows)};
	GbmEngineWork work = work_for_band(estimate, &fetches.clustering);
	GbmCost band = {.setup = cpu_operator_cost * BAND_STEPS, .shared = estimate->row * nrows};

	if (estimate->decoded != NULL)
		gbm_cost_add_decoding(&band, pushdown, *estimate->decoded, work, &fetches);
	else
	{
		gbm_cost_add_request(&band, &work);
		gbm_cost_add_fetches(&band, pushdown->root, pushdown->rel, &fetches);
	}
	cost->setup += nbands * (band.setup + gbm_cost_of_view(estimate->view));
	cost->shared += nbands * band.shared;
	cost->disk += nbands * band.disk;
}

static void
add_counting(GbmCost *cost, const Estimate *estimate, double nrows)
{
	GbmClustering clustering = clustering_of_band(estimate, nrows);
	GbmEngineWork work = work_for_band(estimate, &clustering);
	double share = gbm_clustered_segment_share(&clustering, estimate->view);
	GbmCost call = {.setup = cpu_operator_cost * LADDER_STEPS * estimate->view->nsegments};

	work.ndecoded_rows += COUNTED_SHARE * estimate->plan->nmatches * share;
	gbm_cost_add_request(&call, &work);
	cost->setup += COUNTING_CALLS * call.setup;
	cost->shared += COUNTING_CALLS * call.shared;
}

static bool
rejects_nulls(const GbmPushdown *pushdown, GbmColumnRef ref)
{
	ListCell *cell;

	foreach (cell, pushdown->predicates)
	{
		const GbmPredicate *leaf = lfirst(cell);
		GbmPredicateKind kind = GBM_PREDICATE_COMPARE;

		if (leaf != NULL && leaf->kind == GBM_PREDICATE_NOT)
		{
			leaf = linitial(leaf->children);
			kind = GBM_PREDICATE_IS_NULL;
		}
		if (leaf != NULL && leaf->kind == kind && leaf->ref.index == ref.index &&
		    leaf->ref.column == ref.column)
			return true;
	}
	return false;
}

/* The share of the rows that have the key's commonest value, or NULL if that comes first. */
static double
largest_tie(const GbmPushdown *pushdown, const List *key)
{
	GbmColumnRef ref = column_of(key);
	VariableStatData column;
	AttStatsSlot slot;
	double share = 1;

	examine_variable(pushdown->root, pushdown->scope.indexes[0]->exprs[ref.column],
	                 (int) pushdown->rel->relid, &column);
	if (HeapTupleIsValid(column.statsTuple))
	{
		bool is_default;

		share = 1 / get_variable_numdistinct(&column, &is_default);
		if (get_attstatsslot(&slot, column.statsTuple, STATISTIC_KIND_MCV, InvalidOid,
		                     ATTSTATSSLOT_NUMBERS))
		{
			share = Max(share, slot.nnumbers > 0 ? slot.numbers[0] : 0);
			free_attstatsslot(&slot);
		}
		if (list_nth_oid(key, GBM_SORT_NULLS_FIRST) && !rejects_nulls(pushdown, ref))
			share = Max(share, ((Form_pg_statistic) GETSTRUCT(column.statsTuple))->stanullfrac);
	}
	ReleaseVariableStats(column);
	return share;
}

/* If the index lacks a further key, all rows that tie with the last wanted one must be read. */
static double
count_first_rows(const GbmPushdown *pushdown, const GbmOrderPlan *plan)
{
	double tied_share = list_length(plan->keys) < list_length(pushdown->root->sort_pathkeys);
	ListCell *cell;

	foreach (cell, tied_share > 0 ? plan->keys : NIL)
		tied_share = fmin(tied_share, largest_tie(pushdown, lfirst(cell)));
	return Min(plan->nmatches, Max(GBM_MIN_BAND_ROWS, plan->nwanted * plan->first_matches_per_row) +
	                               tied_share * plan->nmatches);
}

/* Does each of the table's rows find a partner in the other, or need none? */
static bool
join_keeps_rows(PlannerInfo *root, Relids table, const RelOptInfo *other)
{
	ListCell *cell;

	foreach (cell, root->join_info_list)
	{
		const SpecialJoinInfo *join = lfirst(cell);

		if (bms_is_subset(other->relids, join->syn_righthand))
			return join->jointype == JOIN_LEFT;
	}
	foreach (cell, root->fkey_list)
	{
		const ForeignKeyOptInfo *key = lfirst(cell);

		if (bms_is_member((int) key->con_relid, table) && key->ref_relid == other->relid)
			return other->baserestrictinfo == NIL;
	}
	return false;
}

static bool
joins_may_drop_rows(PlannerInfo *root, const RelOptInfo *rel)
{
	Relids table = IS_OTHER_REL(rel) ? rel->top_parent_relids : rel->relids;
	ListCell *cell;

	for (int relid = -1; (relid = bms_next_member(root->all_baserels, relid)) >= 0;)
	{
		const RelOptInfo *other = root->simple_rel_array[relid];

		if (other == NULL || other->reloptkind != RELOPT_BASEREL)
			continue;
		if (!bms_is_member(relid, table) && !join_keeps_rows(root, table, other))
			return true;
		foreach (cell, other->joininfo)
		{
			if (lfirst_node(RestrictInfo, cell)->is_pushed_down)
				return true;
		}
	}
	return false;
}

/*
 * No statistics say where in the order the rows lie that a Filter or a join lets through.  They may
 * be the last, or there may be none, and then one process reads every match.
 */
static bool
may_take_too_long(const Estimate *estimate, const GbmCost *whole)
{
	const GbmPushdown *pushdown = estimate->pushdown;
	Cost work = whole->setup + whole->shared;

	if (joins_may_drop_rows(pushdown->root, pushdown->rel))
		work += cpu_operator_cost * JOINED_ROW_STEPS * pushdown->rel->rows;
	else if (!list_member_int(pushdown->roles, GBM_CLAUSE_FILTER))
		return false;
	return work > BEARABLE_SHARE * gbm_sequential_work(pushdown->rel);
}

/* What it takes a path of a btree to yield the first rows, if its pages are cached. */
static Cost
btree_work(const Estimate *estimate, const Path *path, const List *pathkeys, double share)
{
	const Path *source =
		IsA(path, BitmapHeapPath) ? ((const BitmapHeapPath *) path)->bitmapqual : path;
	const IndexPath *btree = (const IndexPath *) source;
	double near_share = 0;

	if (!IsA(source, IndexPath) || btree->indexinfo->relam != BTREE_AM_OID ||
	    path->param_info != NULL)
		return INFINITY;
	if (path->pathkeys == NIL || linitial(path->pathkeys) != linitial(pathkeys))
		share = 1;
	else
	{
		if (list_length(path->pathkeys) < list_length(pathkeys))
			share += largest_tie(estimate->pushdown, linitial(estimate->plan->keys));
		near_share = path->pathtype == T_IndexOnlyScan ? 1 : estimate->key_weight;
	}
	return cpu_operator_cost * Min(1, share) * btree->indexselectivity * path->parent->tuples *
	       (near_share * NEAR_ROW_STEPS + (1 - near_share) * FAR_ROW_STEPS);
}

/*
 * The planner charges a btree a read from disk for each row that it visits, and we price our index
 * as if it were cached.  Where the heap fits in the cache too, their work is compared instead.
 */
static bool
btree_is_quicker(const Estimate *estimate, const Path *path, double nfirst, Cost work)
{
	ListCell *cell;

	if ((double) path->parent->pages > effective_cache_size)
		return false;
	foreach (cell, path->parent->pathlist)
	{
		if (btree_work(estimate, lfirst(cell), path->pathkeys, nfirst / estimate->plan->nmatches) <
		    work)
			return true;
	}
	return false;
}

static Estimate
begin_estimate(const GbmPushdown *pushdown, const GbmOrderPlan *plan, const GbmColumnSet *decoded)
{
	GbmColumnRef key = column_of(linitial(plan->keys));
	double correlation = gbm_column_correlation(pushdown, key);
	Estimate estimate = {.pushdown = pushdown,
	                     .plan = plan,
	                     .decoded = decoded,
	                     .view = gbm_planned_index_view(linitial(pushdown->indexes)),
	                     .clustering = gbm_clustering(pushdown),
	                     .key_weight = correlation * correlation};
	QualCost filter;

	cost_qual_eval(&filter, gbm_pushdown_clauses(pushdown, GBM_CLAUSE_FILTER), pushdown->root);
	estimate.row = filter.per_tuple;
	gbm_work_add_predicates(&estimate.work, pushdown, pushdown->predicates);
	estimate.work.nbytes += gbm_column_bytes(estimate.view, key.column);
	return estimate;
}

static Cost
cost_with_sort(Path *path, GbmCost cost, double nrows)
{
	cost.shared += cpu_operator_cost * COMPARISON_STEPS * nrows * log2(Max(2, nrows));
	gbm_cost_apply(&cost, path);
	return path->total_cost;
}

/* The bands between the first and the last are priced as if each were of their mean size. */
bool
gbm_cost_order(Path *path, const GbmPushdown *pushdown, const GbmOrderPlan *plan,
               const GbmColumnSet *decoded)
{
	Estimate estimate = begin_estimate(pushdown, plan, decoded);
	double nfirst = count_first_rows(pushdown, plan);
	double nlater_bands = log(plan->nmatches / nfirst) / log(1 + GBM_BAND_GROWTH);
	GbmCost first = {0};

	gbm_cost_add_preparation(&first, pushdown);
	add_counting(&first, &estimate, nfirst);
	add_bands(&first, &estimate, 1, nfirst);
	if (btree_is_quicker(&estimate, path, nfirst, first.setup + first.shared))
		return false;

	GbmCost whole = first;

	if (nfirst < plan->nmatches)
	{
		add_bands(&whole, &estimate, nlater_bands, sqrt(nfirst * plan->nmatches));
		add_bands(&whole, &estimate, 1, plan->nmatches - nfirst);
	}
	path->startup_cost = cost_with_sort(path, first, path->rows * nfirst / plan->nmatches);
	path->total_cost = fmax(path->startup_cost, cost_with_sort(path, whole, path->rows));
	return !enable_sort || !may_take_too_long(&estimate, &whole);
}
