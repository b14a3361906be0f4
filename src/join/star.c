/*
 * star.c
 *	  Tests each step of the planner's join search, and remembers the best star of each relation.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/selfuncs.h"

#include "join/key.h"
#include "join/pair.h"
#include "join/right_join.h"
#include "join/star.h"
#include "query/match/harmless.h"
#include "query/match/reasons.h"
#include "scan/partitions.h"
#include "scan/pushdown.h"
#include "scan/replaced.h"

/* With fewer distinct keys for each row than this, many pages have a fact row whose key repeats. */
#define UNIQUE_SHARE 0.998

typedef struct Known
{
	const RelOptInfo *rel; /* the key */
	const GbmStar *star;   /* NULL for a table that cannot be a fact table */
} Known;

bool gbm_enable_join = true;

/* Each entry removes itself when its relation's memory goes, as it does in a genetic search. */
static HTAB *known_rels;

static void
forget_rel(void *rel)
{
	hash_search(known_rels, &rel, HASH_REMOVE, NULL);
}

static Known *
find_known(const RelOptInfo *rel)
{
	if (known_rels == NULL)
		known_rels =
			hash_create("gpubitmap stars", 64,
		                &(HASHCTL){.keysize = sizeof(RelOptInfo *), .entrysize = sizeof(Known)},
		                HASH_ELEM | HASH_BLOBS);
	return hash_search(known_rels, &rel, HASH_FIND, NULL);
}

/* Keeps a copy of the star, which may be NULL. */
static const GbmStar *
remember(RelOptInfo *rel, const GbmStar *star)
{
	MemoryContext context = GetMemoryChunkContext(rel);
	Known *known = find_known(rel);

	if (star != NULL)
		star = memcpy(MemoryContextAlloc(context, sizeof(GbmStar)), star, sizeof(GbmStar));
	if (known == NULL)
	{
		MemoryContextCallback *on_reset =
			MemoryContextAlloc(context, sizeof(MemoryContextCallback));

		*on_reset = (MemoryContextCallback){.func = forget_rel, .arg = rel};
		MemoryContextRegisterResetCallback(context, on_reset);
		known = hash_search(known_rels, &rel, HASH_ENTER, NULL);
	}
	return known->star = star;
}

static bool
add_tuples(RelOptInfo *table, Node *unused, void *sum)
{
	*(double *) sum += table->tuples;
	return true;
}

/* A table is a star without dimensions. */
static const GbmStar *
star_of(PlannerInfo *root, RelOptInfo *rel)
{
	const Known *known = find_known(rel);
	GbmStar star = {.rel = rel, .fact = rel};

	if (known != NULL || rel->reloptkind != RELOPT_BASEREL)
		return known != NULL ? known->star : NULL;
	if (!gbm_table_has_our_index(root, rel) || gbm_paths_are_replaced(root, rel))
		return remember(rel, NULL);
	gbm_each_partition(root, rel, NULL, add_tuples, &star.fact_tuples);
	return remember(rel, &star);
}

/* The values in an index's dictionaries are hashed and compared, also those of hidden rows. */
static bool
may_try_on_any_value(PlannerInfo *root, OpExpr *op)
{
	if (gbm_operator_joins_integers(op->opno) || gbm_node_is_harmless(&(GbmScope){0}, (Node *) op))
		return true;
	return root->qual_security_level == 0 && op_strict(op->opno) &&
	       (OidIsValid(op->inputcollid) || !type_is_collatable(exprType(linitial(op->args))));
}

/* Is the clause an equality between the fact table and the dimension? */
static bool
match_key(PlannerInfo *root, const RelOptInfo *fact, const RestrictInfo *clause,
          GbmStarDimension *dimension)
{
	OpExpr *op = (OpExpr *) clause->clause;

	if (!clause->can_join || !OidIsValid(clause->hashjoinoperator))
		return false;

	bool is_reversed = bms_equal(clause->right_relids, fact->relids);

	if (!bms_equal(is_reversed ? clause->right_relids : clause->left_relids, fact->relids) ||
	    !bms_is_subset(is_reversed ? clause->left_relids : clause->right_relids,
	                   dimension->rel->relids))
		return false;
	dimension->opno = is_reversed ? get_commutator(op->opno) : op->opno;
	dimension->collation = op->inputcollid;
	dimension->fact_key = list_nth(op->args, is_reversed);
	dimension->own_key = list_nth(op->args, !is_reversed);
	return OidIsValid(dimension->opno) && may_try_on_any_value(root, op);
}

static Cost
cost_per_row(PlannerInfo *root, Node *clause)
{
	QualCost cost;

	cost_qual_eval_node(&cost, clause, root);
	return cost.per_tuple;
}

/* PostgreSQL tests a join's clauses in this order, and queries rely on it to guard a division. */
static List *
cheapest_first(PlannerInfo *root, List *clauses)
{
	List *sorted = NIL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		int place = list_length(sorted);

		while (place > 0 &&
		       cost_per_row(root, list_nth(sorted, place - 1)) > cost_per_row(root, lfirst(cell)))
			place--;
		sorted = list_insert_nth(sorted, place, lfirst(cell));
	}
	return sorted;
}

GbmAnswer
gbm_key_seems_unique(PlannerInfo *root, const GbmStarDimension *dimension)
{
	const RelOptInfo *rel = dimension->rel;
	EstimationInfo info = {0};
	double nkeys =
		estimate_num_groups(root, list_make1(dimension->own_key), rel->rows, NULL, &info);
	double nrows =
		rel->rows * nulltestsel(root, IS_NOT_NULL, dimension->own_key, 0, JOIN_INNER, NULL);

	if ((info.flags & SELFLAG_USED_DEFAULT) != 0)
		return GBM_MAYBE;
	return nkeys >= nrows * UNIQUE_SHARE ? GBM_YES : GBM_NO;
}

/* Does an outer join test the clause only after it has added its NULLs? */
static bool
is_tested_after(const GbmStar *star, const RestrictInfo *clause, JoinType type)
{
	return IS_OUTER_JOIN(type) && RINFO_IS_PUSHED_DOWN(clause, star->rel->relids);
}

/*
 * Can the clause be tested on the joined rows?  A right join runs as an inner one, whose filters
 * decide only which rows match.
 */
static bool
can_be_filter(const GbmStar *star, const RestrictInfo *clause, JoinType type)
{
	return type == JOIN_INNER || is_tested_after(star, clause, type) != (type == JOIN_RIGHT);
}

static bool
can_be_half(const GbmStarDimension *key)
{
	return gbm_pair_can_hold(key->opno, key->collation, key->fact_key, key->own_key);
}

/*
 * Gives the dimension its key, and returns the one or two clauses that make it up.  One is quicker,
 * and enough if it is unique by itself, as an id is beside its tenant's.
 */
static List *
choose_key(PlannerInfo *root, const GbmStar *star, List *clauses, GbmStarDimension *dimension)
{
	List *chosen = NIL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		RestrictInfo *clause = lfirst(cell);
		GbmStarDimension other = *dimension;
		bool may_filter = can_be_filter(star, clause, dimension->type);

		if (is_tested_after(star, clause, dimension->type) ||
		    !match_key(root, star->fact, clause, &other))
			continue;
		if (chosen != NIL && may_filter && gbm_key_seems_unique(root, dimension) == GBM_YES)
			break;
		if (chosen == NIL || (may_filter && gbm_key_seems_unique(root, &other) == GBM_YES))
		{
			*dimension = other;
			chosen = list_make1(clause);
		}
		else if (can_be_half(dimension) && can_be_half(&other))
		{
			dimension->is_pair = true;
			dimension->opno = RECORD_EQ_OP;
			dimension->collation = InvalidOid;
			dimension->fact_key = gbm_pair_make(dimension->fact_key, other.fact_key);
			dimension->own_key = gbm_pair_make(dimension->own_key, other.own_key);
			return lappend(chosen, clause);
		}
	}
	return chosen;
}

/* Finds the key, and appends the other clauses to the filters. */
static bool
divide_clauses(PlannerInfo *root, GbmStar *star, const JoinPathExtraData *extra,
               GbmStarDimension *dimension)
{
	List *clauses = cheapest_first(root, extra->restrictlist);
	List *of_key = choose_key(root, star, clauses, dimension);
	bool is_unique = extra->inner_unique;
	ListCell *cell;

	foreach (cell, clauses)
	{
		const RestrictInfo *clause = lfirst(cell);

		if (list_member_ptr(of_key, clause))
			continue;
		if (clause->pseudoconstant || !can_be_filter(star, clause, dimension->type))
			return false;
		star->filters = lappend(list_copy(star->filters), clause->clause);

		/* The planner's proof may rest on any equality. */
		is_unique &= clause->mergeopfamilies == NIL;
	}
	dimension->is_unique =
		is_unique || dimension->type == JOIN_SEMI || dimension->type == JOIN_ANTI;
	return of_key != NIL;
}

/* The larger fact table is better; then fewer filters; then more and so simpler dimensions. */
static bool
is_better(const GbmStar *star, int ndimensions, const GbmStar *other)
{
	if (other == NULL || star->fact_tuples != other->fact_tuples)
		return other == NULL || star->fact_tuples > other->fact_tuples;
	if (list_length(star->filters) != list_length(other->filters))
		return list_length(star->filters) < list_length(other->filters);
	return ndimensions > list_length(other->dimensions);
}

/* A plan that locks or changes rows may have to join a single one again, which ours cannot. */
static bool
is_served(const PlannerInfo *root, const RelOptInfo *join, const RelOptInfo *inner, JoinType type)
{
	return gbm_enable_join &&
	       (type == JOIN_INNER || type == JOIN_LEFT || type == JOIN_RIGHT || type == JOIN_SEMI ||
	        type == JOIN_ANTI) &&
	       join->reloptkind == RELOPT_JOINREL && bms_is_empty(join->lateral_relids) &&
	       bms_is_empty(inner->lateral_relids) && root->rowMarks == NIL &&
	       (root->parse->commandType == CMD_SELECT || root->parse->commandType == CMD_INSERT);
}

const GbmStar *
gbm_star_extend(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
                JoinType type, const JoinPathExtraData *extra)
{
	const GbmStar *smaller = is_served(root, join, inner, type) ? star_of(root, outer) : NULL;

	if (smaller == NULL || list_length(smaller->dimensions) == GBM_MAX_DIMENSIONS)
		return NULL;

	const GbmStar *best = star_of(root, join);
	int ndimensions = list_length(smaller->dimensions) + 1;
	GbmStar star = *smaller;
	GbmStarDimension dimension = {
		.rel = inner, .type = type, .share = join->rows / Max(1, outer->rows)};

	/* Where both tables have our index, the kept one may well be the fact table. */
	if (type == JOIN_RIGHT && ((best != NULL && !extra->inner_unique) ||
	                           !gbm_right_join_only_keeps_groups(root, join, inner)))
		return NULL;
	star.rel = join;
	if (!is_better(&star, ndimensions, best) || !divide_clauses(root, &star, extra, &dimension) ||
	    !is_better(&star, ndimensions, best))
		return NULL;
	star.dimensions = lappend(list_copy(star.dimensions),
	                          memcpy(palloc(sizeof(dimension)), &dimension, sizeof(dimension)));
	return remember(join, &star);
}

/*
 * PostgreSQL makes no join of NOT IN, but a clause of the table with a subquery that it hashes.
 * One in a policy stays there, so that nothing else sees the rows that it hides.
 */
static GbmStarDimension *
match_not_in(PlannerInfo *root, const RestrictInfo *clause)
{
	SubPlan *subplan = gbm_negated_subplan((Node *) clause->clause);

	if (subplan == NULL || !subplan->useHashTable || !IsA(subplan->testexpr, OpExpr) ||
	    clause->pseudoconstant || clause->security_level < root->qual_security_level)
		return NULL;

	OpExpr *op = (OpExpr *) subplan->testexpr;
	GbmStarDimension dimension = {.not_in = subplan,
	                              .type = JOIN_ANTI,
	                              .opno = op->opno,
	                              .collation = op->inputcollid,
	                              .fact_key = linitial(op->args),
	                              .own_key = lsecond(op->args),
	                              .is_unique = true,
	                              .share = 1}; /* the table's estimate already has the clause */

	if (!IsA(gbm_strip_relabels(dimension.own_key), Param) || !may_try_on_any_value(root, op))
		return NULL;
	return memcpy(palloc(sizeof(dimension)), &dimension, sizeof(dimension));
}

static void
decline_join(PlannerInfo *root)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const Known *known = find_known(root->simple_rel_array[relid]);

		if (known != NULL && known->star != NULL)
			gbm_decline(root, known->rel, NULL, GBM_REASON_NOT_A_STAR, NULL);
	}
}

const GbmStar *
gbm_star_of(PlannerInfo *root, RelOptInfo *rel)
{
	const GbmStar *found =
		IS_JOIN_REL(rel) ? star_of(root, rel) : &(GbmStar){.rel = rel, .fact = rel};
	ListCell *cell;

	if (found == NULL)
		decline_join(root);
	if (found == NULL || !gbm_enable_join)
		return NULL;

	GbmStar star = *found;

	foreach (cell, star.fact->baserestrictinfo)
	{
		GbmStarDimension *dimension = match_not_in(root, lfirst(cell));

		if (dimension != NULL && list_length(star.dimensions) < GBM_MAX_DIMENSIONS)
			star.dimensions = lappend(list_copy(star.dimensions), dimension);
	}
	return star.dimensions != NIL ? memcpy(palloc(sizeof(GbmStar)), &star, sizeof(GbmStar)) : NULL;
}
