/*
 * star.h
 *	  Recognises the joins of a query that are a fact table and its dimensions.
 *
 * A star grows as PostgreSQL's own search joins one more relation to it, with the type of join and
 * the clauses that the search has found for that step.  So every star is a legal order of the
 * query's joins.  A dimension is any relation that the search has made: a table, a subquery, or a
 * join of others.
 */
#ifndef GBM_STAR_H
#define GBM_STAR_H

#include "nodes/pathnodes.h"
#include "query/bind/filter.h"

#define GBM_MAX_DIMENSIONS 32

extern bool gbm_enable_join;

typedef struct GbmStarDimension
{
	RelOptInfo *rel;
	SubPlan *not_in; /* in place of a relation: the subquery of a NOT IN, as an anti join */
	JoinType type;   /* inner, left, right, semi or anti, with the fact table on the left */
	Oid opno;        /* likewise */
	Oid collation;
	Node *fact_key;
	Node *own_key;
	bool is_pair;   /* both keys are (pair.h) */
	bool is_unique; /* proven, or of no account for this type of join */
	double share;   /* the rows after this step, for each row before it */
} GbmStarDimension;

/*
 * No step makes the fact table's columns NULL, and each needs only those to find its rows.  So the
 * dimensions can be joined in any order, and the filters tested after them all.  A right join is
 * no exception, since it runs as an inner one (right_join.h).
 */
typedef struct GbmStar
{
	RelOptInfo *rel;
	RelOptInfo *fact; /* a table with a gpubitmap index, or the parent of such tables */
	double fact_tuples;
	List *dimensions; /* of GbmStarDimension */
	List *filters;    /* the join's other clauses, as expressions */
} GbmStar;

/* Do the statistics say that the dimension's key seldom repeats?  GBM_MAYBE if there are none. */
extern GbmAnswer gbm_key_seems_unique(PlannerInfo *root, const GbmStarDimension *dimension);

/* Takes note of one way to make a join.  Returns its star if that is new, or better than before. */
extern const GbmStar *gbm_star_extend(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer,
                                      RelOptInfo *inner, JoinType type,
                                      const JoinPathExtraData *extra);

/*
 * For an aggregate: the best star that has been found for a join, or a table by itself, with a
 * further dimension for each NOT IN on the fact table.  NULL if that leaves it without dimensions.
 */
extern const GbmStar *gbm_star_of(PlannerInfo *root, RelOptInfo *rel);

#endif
