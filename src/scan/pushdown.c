/*
 * pushdown.c
 *	  Decides which clauses go to the indexes.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/selfuncs.h"

#include "query/bind/bucket_edges.h"
#include "query/match/formula.h"
#include "query/match/laziness.h"
#include "query/match/reasons.h"
#include "query/request/codes.h"
#include "query/request/search.h"
#include "query/value/operand.h"
#include "scan/pushdown.h"
#include "scan/search_share.h"

/*
 * A function is pushed if it has this few distinct values to look at, or not many more than there
 * would be rows to filter.  A long value counts as several short ones, in a row too.
 */
#define FEW_SWEPT_VALUES 10000
#define SWEPT_VALUES_PER_ROW 2

List *
gbm_scan_clauses(RelOptInfo *rel, ParamPathInfo *parameters)
{
	return list_concat_copy(rel->baserestrictinfo, parameters ? parameters->ppi_clauses : NIL);
}

bool
gbm_expression_is_pushable(Node *expr)
{
	return !contain_volatile_functions(expr) && !contain_subplans(expr) &&
	       !expression_returns_set(expr);
}

static Node *
strip_placeholders(Node *node, void *scope)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, PlaceHolderVar) && !gbm_scope_is_constant(scope, node))
		return strip_placeholders((Node *) ((PlaceHolderVar *) node)->phexpr, scope);
	return expression_tree_mutator(node, strip_placeholders, scope);
}

Node *
gbm_without_placeholders(PlannerInfo *root, const RelOptInfo *rel, Node *expr)
{
	GbmScope scope = {.varno = (int) rel->relid};

	return root->glob->lastPHId > 0 ? strip_placeholders(expr, &scope) : expr;
}

List *
gbm_pushdown_clauses(const GbmPushdown *pushdown, GbmClauseRole role)
{
	List *clauses = NIL;
	ListCell *clause;
	ListCell *its_role;

	forboth (clause, pushdown->clauses, its_role, pushdown->roles)
	{
		if (lfirst_int(its_role) == (int) role)
			clauses = lappend(clauses, lfirst(clause));
	}
	return clauses;
}

double
gbm_pushed_rows(const GbmPushdown *pushdown)
{
	RelOptInfo *rel = pushdown->rel;
	IndexOptInfo *driver = ((GbmPlannedIndex *) linitial(pushdown->indexes))->info;

	if (!list_member_int(pushdown->roles, GBM_CLAUSE_FILTER))
		return pushdown->parameters ? pushdown->parameters->ppi_rows : rel->rows;

	List *clauses =
		add_predicate_to_index_quals(driver, gbm_pushdown_clauses(pushdown, GBM_CLAUSE_PUSHED));

	return clamp_row_est(rel->tuples * clauselist_selectivity(pushdown->root, clauses,
	                                                          (int) rel->relid, JOIN_INNER, NULL));
}

/*
 * A function of a time's fields is evaluated once for each piece, not for each value.  The empty
 * buckets between the usual times and an outlier such as infinity are no pieces.
 */
static double
count_pieces(Relation index, const GbmView *view, GbmBucket *bucket)
{
	double width = gbm_bucket_width(bucket);
	double npieces = 0;

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegmentColumn *column = &view->segments[i].columns[bucket->ref.column];
		GbmSortedKeys keys = gbm_planned_keys(index, column);
		uint64 noutliers =
			column->dictionary.nbytes > 0 ? gbm_drop_outliers(bucket->type, &keys) : 0;
		double spanned = (double) (keys.last_key - keys.first_key) / width + 1;

		npieces += Min(spanned + (double) noutliers, (double) column->ncodes);
	}
	return npieces;
}

static void
add_sweeps(GbmSweep *sweep, const GbmPushdown *pushdown, const GbmPredicate *predicate)
{
	ListCell *cell;

	foreach (cell, predicate->children)
		add_sweeps(sweep, pushdown, lfirst(cell));
	if (predicate->kind != GBM_PREDICATE_FUNCTION && predicate->kind != GBM_PREDICATE_FORMULA)
		return;

	const GbmView *view = gbm_planned_index_view(list_nth(pushdown->indexes, predicate->ref.index));

	if (predicate->kind == GBM_PREDICATE_FORMULA)
	{
		GbmOperandSurvey survey =
			gbm_survey_operands(pushdown->scope.indexes[predicate->ref.index], view,
		                        gbm_formula_columns(predicate->formula));

		sweep->nvalues += survey.ndecoded_values;
		sweep->is_uncomputable |= survey.unusable_share > 0.5;
		return;
	}

	if (predicate->bucket != NULL)
	{
		sweep->nvalues += count_pieces(pushdown->scope.indexes[predicate->ref.index]->relation,
		                               view, predicate->bucket);
		return;
	}

	GbmSweep large = {0}; /* of the dictionaries that an engine would search for a pattern */

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegmentColumn *column = &view->segments[i].columns[predicate->ref.column];
		double ncodes = (double) column->ncodes;
		GbmSweep *part = ncodes >= GBM_MIN_SEARCHED_VALUES ? &large : sweep;

		part->nvalues += gbm_codes_can_be_swept(column) ? ncodes : INFINITY;
		part->long_bytes +=
			Max(0, (double) column->dictionary.nbytes - ncodes * GBM_SHORT_VALUE_BYTES);
	}

	double share = large.nvalues > FEW_SWEPT_VALUES
	                   ? gbm_search_share(pushdown->root, &pushdown->scope, predicate->argument)
	                   : 1;

	sweep->nvalues += large.nvalues * share;
	sweep->long_bytes += large.long_bytes * share;
}

GbmSweep
gbm_sweep_of(const GbmPushdown *pushdown, const GbmPredicate *predicate)
{
	GbmSweep sweep = {0};

	add_sweeps(&sweep, pushdown, predicate);
	return sweep;
}

static void
decline(const GbmPushdown *pushdown, GbmReasonCode code, void *clause)
{
	gbm_decline(pushdown->root, pushdown->rel, &pushdown->scope, code, clause);
}

static GbmPredicate *
match_within_limits(GbmPushdown *pushdown, Node *clause)
{
	Node *plain = gbm_without_placeholders(pushdown->root, pushdown->rel, clause);
	GbmPredicate *predicate = gbm_predicate_match(&pushdown->scope, plain);
	Node *unmatched = predicate == NULL ? gbm_unmatched_part(&pushdown->scope, plain) : NULL;
	GbmPredicateSize size = pushdown->size;

	if (!gbm_expression_is_pushable(clause))
		decline(pushdown, GBM_REASON_NOT_STABLE, plain);
	else if (unmatched != NULL)
		gbm_decline_unmatched(pushdown->root, pushdown->rel, &pushdown->scope, unmatched);
	else if (predicate == NULL || !gbm_predicate_fits(predicate, &size))
		decline(pushdown, GBM_REASON_TOO_LARGE, plain);
	else if (gbm_sweep_of(pushdown, predicate).is_uncomputable)
		decline(pushdown, GBM_REASON_NOT_COMPUTABLE, plain);
	else if (gbm_needs_lazy_evaluation(pushdown->root, pushdown->rel, clause))
		decline(pushdown, GBM_REASON_MAY_FAIL, plain);
	else
	{
		pushdown->size = size;
		return predicate;
	}
	return NULL;
}

SubPlan *
gbm_negated_subplan(Node *clause)
{
	SubPlan *subplan = is_notclause(clause) ? (SubPlan *) get_notclausearg(clause) : NULL;

	return subplan != NULL && IsA(subplan, SubPlan) && subplan->subLinkType == ANY_SUBLINK ? subplan
	                                                                                       : NULL;
}

static GbmClauseRole
choose_role(GbmPushdown *pushdown, const GbmJoinAbove *join, RestrictInfo *clause,
            GbmPredicate **predicate)
{
	const IndexOptInfo *driver = ((GbmPlannedIndex *) linitial(pushdown->indexes))->info;
	const SubPlan *not_in = gbm_negated_subplan((Node *) clause->clause);

	if (clause->pseudoconstant ||
	    (not_in != NULL && list_member_int(join->subplans, not_in->plan_id)))
		return GBM_CLAUSE_GATING;

	/* An implied clause runs too, in a recheck, and so before any filter that hides rows. */
	if (!restriction_is_securely_promotable(clause, pushdown->rel))
	{
		decline(pushdown, GBM_REASON_NOT_LEAKPROOF, clause->clause);
		return GBM_CLAUSE_FILTER;
	}
	if (driver->indpred != NIL && !contain_mutable_functions((Node *) clause->clause) &&
	    predicate_implied_by(list_make1(clause->clause), driver->indpred, false))
		return GBM_CLAUSE_IMPLIED;
	*predicate = match_within_limits(pushdown, (Node *) clause->clause);
	return *predicate != NULL ? GBM_CLAUSE_PUSHED : GBM_CLAUSE_FILTER;
}

/* Takes back the clauses whose functions would have too many distinct values to look at. */
static void
drop_costly_sweeps(GbmPushdown *pushdown)
{
	for (int i = 0; i < list_length(pushdown->clauses); i++)
	{
		GbmPredicate *predicate = list_nth(pushdown->predicates, i);
		GbmSweep sweep = predicate ? gbm_sweep_of(pushdown, predicate) : (GbmSweep){0};
		double extra = sweep.long_bytes / GBM_SHORT_VALUE_BYTES;

		if (sweep.nvalues + extra <= FEW_SWEPT_VALUES)
			continue;
		lfirst_int(list_nth_cell(pushdown->roles, i)) = GBM_CLAUSE_FILTER;
		if (sweep.nvalues + extra <=
		    gbm_pushed_rows(pushdown) * (SWEPT_VALUES_PER_ROW + extra / sweep.nvalues))
			lfirst_int(list_nth_cell(pushdown->roles, i)) = GBM_CLAUSE_PUSHED;
		else
		{
			lfirst(list_nth_cell(pushdown->predicates, i)) = NULL;
			decline(pushdown, GBM_REASON_LONG_SWEEP,
			        list_nth_node(RestrictInfo, pushdown->clauses, i)->clause);
		}
	}
}

static Cost
cost_per_row(const GbmPushdown *pushdown, int clause)
{
	QualCost cost;

	cost_qual_eval_node(&cost, list_nth(pushdown->clauses, clause), pushdown->root);
	return cost.per_tuple;
}

/* Is the clause tested on each row that the scan finds: by its filter, or by a join above it? */
static bool
is_tested_later(const GbmPushdown *pushdown, int clause)
{
	int role = list_nth_int(pushdown->roles, clause);

	return role == GBM_CLAUSE_FILTER ||
	       (role == GBM_CLAUSE_GATING &&
	        !list_nth_node(RestrictInfo, pushdown->clauses, clause)->pseudoconstant);
}

/*
 * PostgreSQL tests the cheapest clauses first, and queries rely on that to keep rows from
 * arithmetic that would overflow.  A recheck comes before any filter, so such arithmetic must stay
 * behind them.
 */
static void
keep_arithmetic_guarded(GbmPushdown *pushdown)
{
	Cost cheapest = INFINITY;

	for (int i = 0; i < list_length(pushdown->clauses); i++)
	{
		if (is_tested_later(pushdown, i))
			cheapest = Min(cheapest, cost_per_row(pushdown, i));
	}
	for (int i = 0; i < list_length(pushdown->clauses) && !isinf(cheapest); i++)
	{
		const GbmPredicate *predicate = list_nth(pushdown->predicates, i);

		if (predicate == NULL || !gbm_predicate_may_overflow(predicate) ||
		    cost_per_row(pushdown, i) < cheapest)
			continue;
		lfirst_int(list_nth_cell(pushdown->roles, i)) = GBM_CLAUSE_FILTER;
		lfirst(list_nth_cell(pushdown->predicates, i)) = NULL;
		decline(pushdown, GBM_REASON_MAY_FAIL,
		        list_nth_node(RestrictInfo, pushdown->clauses, i)->clause);
	}
}

/*
 * A FILTER condition is evaluated on the values of all rows, also those that a policy hides.  So it
 * must pass the test that the planner gives a WHERE clause before moving it below a policy.
 */
static GbmPredicate *
match_condition(GbmPushdown *pushdown, Node *condition)
{
	if (pushdown->rel->baserestrict_min_security < pushdown->root->qual_security_level &&
	    contain_leaked_vars(condition))
	{
		decline(pushdown, GBM_REASON_NOT_LEAKPROOF, condition);
		return NULL;
	}
	return match_within_limits(pushdown, condition);
}

static GbmPushdown *
push_into(PlannerInfo *root, ParamPathInfo *parameters, List *indexes, List *conditions,
          const GbmJoinAbove *join)
{
	GbmPushdown *pushdown = palloc(sizeof(GbmPushdown));
	RelOptInfo *rel = ((GbmPlannedIndex *) linitial(indexes))->info->rel;
	ListCell *cell;

	*pushdown = (GbmPushdown){
		.root = root,
		.rel = rel,
		.parameters = parameters,
		.indexes = indexes,
		.scope = {.varno = (int) rel->relid, .njoined = join->njoined, .joined = join->joined},
		.clauses = gbm_scan_clauses(rel, parameters)};
	foreach (cell, indexes)
		pushdown->scope.indexes[pushdown->scope.nindexes++] =
			((GbmPlannedIndex *) lfirst(cell))->index;
	foreach (cell, pushdown->clauses)
	{
		GbmPredicate *predicate = NULL;

		pushdown->roles =
			lappend_int(pushdown->roles, choose_role(pushdown, join, lfirst(cell), &predicate));
		pushdown->predicates = lappend(pushdown->predicates, predicate);
	}
	drop_costly_sweeps(pushdown);
	keep_arithmetic_guarded(pushdown);

	/* Each condition is evaluated with the scan's clauses, but not with another condition. */
	GbmPredicateSize of_clauses = pushdown->size;

	foreach (cell, conditions)
	{
		pushdown->size.nleaves = of_clauses.nleaves;
		pushdown->size.nother_index_leaves = of_clauses.nother_index_leaves;
		pushdown->conditions =
			lappend(pushdown->conditions, match_condition(pushdown, lfirst(cell)));
		if (llast(pushdown->conditions) == NULL)
			return NULL;
	}
	return pushdown;
}

static GbmPushdown *
push_down(PlannerInfo *root, ParamPathInfo *parameters, GbmPlannedIndex *driver, List *others,
          List *conditions, const GbmJoinAbove *join)
{
	List *indexes = list_truncate(lcons(driver, list_delete_ptr(list_copy(others), driver)),
	                              GBM_MAX_SCOPE_INDEXES);
	GbmPushdown *pushdown = push_into(root, parameters, indexes, conditions, join);
	List *used = list_make1(driver);

	for (int i = 1; pushdown != NULL && i < list_length(indexes); i++)
	{
		if (pushdown->size.indexes & (1u << i))
			used = lappend(used, list_nth(indexes, i));
	}
	if (pushdown == NULL || list_length(used) == list_length(indexes))
		return pushdown;
	return push_into(root, parameters, used, conditions, join);
}

GbmPushdown *
gbm_push_down(PlannerInfo *root, ParamPathInfo *parameters, GbmPlannedIndex *driver, List *others,
              List *conditions)
{
	return push_down(root, parameters, driver, others, conditions, &(GbmJoinAbove){0});
}

GbmPushdown *
gbm_push_down_joined(PlannerInfo *root, GbmPlannedIndex *driver, List *others, List *conditions,
                     const GbmJoinAbove *join)
{
	return push_down(root, NULL, driver, others, conditions, join);
}
