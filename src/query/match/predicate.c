/*
 * predicate.c
 *	  Makes the nodes of a predicate, and measures it against the limits.
 */
#include "postgres.h"

#include "query/match/predicate.h"

GbmPredicate *
gbm_predicate_node(GbmPredicateKind kind, List *children)
{
	GbmPredicate *predicate = palloc0(sizeof(GbmPredicate));

	predicate->kind = kind;
	predicate->children = children;
	return predicate;
}

GbmPredicate *
gbm_predicate_leaf(GbmPredicateKind kind, GbmColumnRef ref, Node *argument)
{
	GbmPredicate *leaf = gbm_predicate_node(kind, NIL);

	leaf->ref = ref;
	leaf->argument = argument;
	return leaf;
}

GbmPredicate *
gbm_predicate_not(GbmPredicate *predicate)
{
	return predicate ? gbm_predicate_node(GBM_PREDICATE_NOT, list_make1(predicate)) : NULL;
}

bool
gbm_predicate_fits(const GbmPredicate *predicate, GbmPredicateSize *size)
{
	ListCell *cell;

	foreach (cell, predicate->children)
		gbm_predicate_fits(lfirst(cell), size);
	if (predicate->kind >= GBM_PREDICATE_CONSTANT)
		size->nleaves += gbm_leaf_weight(predicate);
	if (predicate->kind > GBM_PREDICATE_CONSTANT)
	{
		size->nother_index_leaves += predicate->ref.index != 0;
		size->indexes |= 1u << predicate->ref.index;
	}
	return size->nleaves <= GBM_MAX_PREDICATE_LEAVES &&
	       size->nother_index_leaves <= GBM_MAX_OTHER_INDEX_LEAVES;
}
