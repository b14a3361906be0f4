/*
 * matcher.h
 *	  An aggregation while it is being put together: gives out its inputs and accumulators.
 */
#ifndef GBM_MATCHER_H
#define GBM_MATCHER_H

#include "aggregate/aggregation.h"
#include "nodes/pathnodes.h"

typedef struct GbmMatchedAggregation
{
	GbmAggregation aggregation;
	List *inputs;  /* expressions that the scans must return */
	List *outputs; /* expressions that the node computes */
	List *having;
	List *fractions;      /* of the percentiles, in the order of their outputs */
	Node *element_filter; /* of a facet, or NULL.  A CoerceToDomainValue stands for the element */
	List *shortlist_exprs;
	List *shortlist_clauses; /* those of HAVING that are its conditions */
	PathTarget *target;
} GbmMatchedAggregation;

#define GBM_EXPR_BUCKETS 256

/* Finds expressions in a list without comparing each with all the others. */
typedef struct GbmExprIndex
{
	List *buckets[GBM_EXPR_BUCKETS]; /* of places in the list */
} GbmExprIndex;

typedef struct GbmMatcher
{
	PlannerInfo *root;
	RelOptInfo *table;
	List *key_clauses; /* SortGroupClauses */
	GbmMatchedAggregation *result;
	Node *element;   /* of a facet, once it has been met as a key */
	bool overflowed; /* more accumulators were asked for than there is room for */
	GbmExprIndex inputs;
	GbmExprIndex outputs;
} GbmMatcher;

/* Appends an output of all zeros.  The pointer lasts until the next one is appended. */
extern GbmAggregateOutput *gbm_matcher_add_output(GbmMatcher *matcher, Node *expr);

extern bool gbm_matcher_has_output(GbmMatcher *matcher, Node *expr);

/* Makes the expression one of the inputs, if it is not one yet. */
extern GbmSortedInput gbm_matcher_sorted_input(GbmMatcher *matcher, Node *expr, Oid sort_operator);

/*
 * The number of an accumulator over the rows that meet all the conditions.  Aggregates that ask for
 * the same one share it, as sum(x) and avg(x) do.
 */
extern int gbm_matcher_add_accumulator(GbmMatcher *matcher, GbmAccumulatorKind kind, Node *value,
                                       Oid sort_operator, List *conditions);
extern int gbm_matcher_add_row_count(GbmMatcher *matcher, List *conditions);

#endif
