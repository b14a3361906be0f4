/*
 * facet.c
 *	  Finds the unnest() of a query, and checks that its element is needed as a key and no more.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "aggregate/facet.h"
#include "query/match/laziness.h"
#include "query/match/reasons.h"
#include "scan/pushdown.h"

/* As good as -1, but the stand-in for a bytea then differs from that for a partial group. */
#define ELEMENT_TYPMOD (-2)

/* The argument of unnest(), or NULL.  Rows would be spread over several columns in FROM. */
static Node *
array_of_call(Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	if (!IsA(node, FuncExpr) || call->funcid != F_UNNEST_ANYARRAY ||
	    type_is_rowtype(call->funcresulttype))
		return NULL;
	return linitial(call->args);
}

static Node *
array_of_rel(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);

	if (rte->rtekind != RTE_FUNCTION || rte->funcordinality || list_length(rte->functions) != 1)
		return NULL;
	return array_of_call(linitial_node(RangeTblFunction, rte->functions)->funcexpr);
}

/* The unnest() in FROM, if that has just one other relation, and no condition is on both. */
static RelOptInfo *
find_unnest(PlannerInfo *root)
{
	if (!root->hasLateralRTEs || bms_num_members(root->all_baserels) != 2 ||
	    root->join_info_list != NIL || root->placeholder_list != NIL)
		return NULL;
	for (int relid = -1; (relid = bms_next_member(root->all_baserels, relid)) >= 0;)
	{
		RelOptInfo *rel = find_base_rel(root, relid);

		if (array_of_rel(root, rel) != NULL && !bms_is_empty(rel->lateral_relids) &&
		    rel->joininfo == NIL && !rel->has_eclass_joins)
			return rel;
	}
	return NULL;
}

RelOptInfo *
gbm_rel_without_unnest(PlannerInfo *root, RelOptInfo *rel)
{
	const RelOptInfo *unnest = rel->reloptkind == RELOPT_JOINREL ? find_unnest(root) : NULL;

	return unnest != NULL ? find_base_rel(root, bms_singleton_member(unnest->lateral_relids)) : rel;
}

/* The array of which the key is an element, or NULL. */
static Node *
array_of_key(PlannerInfo *root, Node *key)
{
	if (bms_membership(root->all_baserels) == BMS_SINGLETON)
		return array_of_call(key);

	const RelOptInfo *unnest = find_unnest(root);

	key = gbm_strip_relabels(key);
	return unnest != NULL && IsA(key, Var) && ((Var *) key)->varno == (int) unnest->relid
	           ? array_of_rel(root, unnest)
	           : NULL;
}

bool
gbm_facet_match_key(GbmMatcher *matcher, Node *key, Oid sort_operator)
{
	GbmAggregation *aggregation = &matcher->result->aggregation;
	List **inputs = &matcher->result->inputs;
	Node *array = gbm_is_facet(aggregation) ? NULL : array_of_key(matcher->root, key);

	if (array == NULL)
		return false;

	/* The matcher does not learn of this input, so nothing that needs the array itself shares it.
	 */
	matcher->element = gbm_strip_relabels(key);
	aggregation->element_key = aggregation->nkeys;
	aggregation->keys[aggregation->nkeys++] =
		(GbmSortedInput){list_length(*inputs), exprType(key), exprCollation(key), sort_operator};
	*inputs = lappend(*inputs, gbm_without_placeholders(matcher->root, matcher->table, array));
	return true;
}

bool
gbm_is_facet_element(const GbmMatcher *matcher, Node *expr)
{
	return matcher->element != NULL && equal(gbm_strip_relabels(expr), matcher->element);
}

static Node *
stand_in_for_element(Node *node, void *unused)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, stand_in_for_element, NULL);

	CoerceToDomainValue *value = makeNode(CoerceToDomainValue);

	value->typeId = exprType(node);
	value->typeMod = ELEMENT_TYPMOD;
	value->collation = exprCollation(node);
	value->location = -1;
	return (Node *) value;
}

/* A scan computes the inputs of a row that has no element, or none that passes, as SQL does not. */
static GbmReasonCode
judge_input(const GbmMatcher *matcher, Node *input)
{
	Relids others = bms_del_member(pull_varnos(matcher->root, input), (int) matcher->table->relid);

	if (!bms_is_empty(others))
		return GBM_REASON_UNSERVED_OPERATION;
	return gbm_may_fail_on_a_row(matcher->table, input) ? GBM_REASON_MAY_FAIL : GBM_REASON_NONE;
}

static bool
element_is_in_all_sets(const GbmAggregation *aggregation)
{
	for (int set = 0; set < aggregation->nsets; set++)
	{
		if (!gbm_is_facet(aggregation) ||
		    (aggregation->sets[set] & (1u << aggregation->element_key)) == 0)
			return false;
	}
	return true;
}

/* Always false, so that a caller can return it. */
static bool
decline(const GbmMatcher *matcher, GbmReasonCode code, Node *subject)
{
	gbm_decline(matcher->root, matcher->table, NULL, code, subject);
	return false;
}

bool
gbm_facet_complete(GbmMatcher *matcher)
{
	const GbmAggregation *aggregation = &matcher->result->aggregation;
	const RelOptInfo *unnest = find_unnest(matcher->root);
	ListCell *cell;

	if (unnest == NULL && !gbm_is_facet(aggregation))
		return true;
	if (!element_is_in_all_sets(aggregation))
		return decline(matcher, GBM_REASON_UNSERVED_AGGREGATE, NULL);
	foreach (cell, matcher->result->inputs)
	{
		GbmReasonCode code = judge_input(matcher, lfirst(cell));

		if (code != GBM_REASON_NONE && foreach_current_index(cell) != gbm_array_input(aggregation))
			return decline(matcher, code, code == GBM_REASON_MAY_FAIL ? lfirst(cell) : NULL);
	}
	if (unnest == NULL || unnest->baserestrictinfo == NIL)
		return true;

	Node *filter = (Node *) make_ands_explicit(get_actual_clauses(unnest->baserestrictinfo));

	if (!gbm_expression_is_pushable(filter))
		return decline(matcher, GBM_REASON_NOT_STABLE, NULL);
	matcher->result->element_filter = stand_in_for_element(filter, NULL);
	return true;
}
