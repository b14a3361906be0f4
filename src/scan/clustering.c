/*
 * clustering.c
 *	  Finds, from ANALYZE's correlations, a compared column by which the heap is ordered.
 */
#include "postgres.h"

#include "catalog/pg_statistic.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "scan/clustering.h"

/* A column with less weight than this saves too little to be worth estimating. */
#define MIN_WEIGHT 0.1

static bool
is_comparison(const GbmPredicate *predicate)
{
	return predicate != NULL && predicate->kind == GBM_PREDICATE_COMPARE;
}

Selectivity
gbm_column_selectivity(const GbmPushdown *pushdown, GbmColumnRef ref)
{
	List *clauses = NIL;
	ListCell *clause;
	ListCell *cell;

	forboth (clause, pushdown->clauses, cell, pushdown->predicates)
	{
		const GbmPredicate *predicate = lfirst(cell);

		if (is_comparison(predicate) && predicate->ref.index == ref.index &&
		    predicate->ref.column == ref.column)
			clauses = lappend(clauses, lfirst(clause));
	}
	return clauselist_selectivity(pushdown->root, clauses, (int) pushdown->rel->relid, JOIN_INNER,
	                              NULL);
}

static double
look_up_correlation(const GbmPushdown *pushdown, GbmColumnRef ref)
{
	VariableStatData column;
	AttStatsSlot slot;
	double correlation = 0;

	examine_variable(pushdown->root, pushdown->scope.indexes[ref.index]->exprs[ref.column],
	                 (int) pushdown->rel->relid, &column);
	if (HeapTupleIsValid(column.statsTuple) &&
	    get_attstatsslot(&slot, column.statsTuple, STATISTIC_KIND_CORRELATION, InvalidOid,
	                     ATTSTATSSLOT_NUMBERS))
	{
		correlation = slot.nnumbers > 0 ? slot.numbers[0] : 0;
		free_attstatsslot(&slot);
	}
	ReleaseVariableStats(column);
	return correlation;
}

/* Every path of a partition asks, and the statistics of many partitions are slow to find. */
double
gbm_column_correlation(const GbmPushdown *pushdown, GbmColumnRef ref)
{
	GbmPlannedIndex *index = list_nth(pushdown->indexes, ref.index);

	if ((index->known_correlations & (1u << ref.column)) == 0)
		index->correlations[ref.column] = (float4) look_up_correlation(pushdown, ref);
	index->known_correlations |= 1u << ref.column;
	return index->correlations[ref.column];
}

/* The weight is the square of the correlation, as in PostgreSQL's cost of an index scan. */
GbmClustering
gbm_clustering(const GbmPushdown *pushdown)
{
	GbmClustering best = {0};
	ListCell *cell;

	foreach (cell, pushdown->predicates)
	{
		const GbmPredicate *predicate = lfirst(cell);
		double correlation =
			is_comparison(predicate) ? gbm_column_correlation(pushdown, predicate->ref) : 0;
		GbmClustering column = {.weight = correlation * correlation};

		if (column.weight < MIN_WEIGHT)
			continue;
		column.share = gbm_column_selectivity(pushdown, predicate->ref);
		if (column.weight * (1 - column.share) > best.weight * (1 - best.share))
			best = column;
	}
	return best;
}

double
gbm_clustered_heap_share(const GbmClustering *clustering)
{
	return 1 - clustering->weight * (1 - clustering->share);
}

/* The matches begin and end inside segments, which adds one segment on average. */
double
gbm_clustered_segment_share(const GbmClustering *clustering, const GbmView *view)
{
	return Min(1, gbm_clustered_heap_share(clustering) + 1.0 / Max(1, view->nsegments));
}
