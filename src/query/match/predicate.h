/*
 * predicate.h
 *	  A WHERE clause in the terms that an index can answer, with SQL's three-valued logic.
 *
 * A predicate still holds its constants as expressions.  filter.h gives them values.
 */
#ifndef GBM_PREDICATE_H
#define GBM_PREDICATE_H

#include "query/match/bucket.h"

/*
 * What one scan may push down.  A leaf becomes a few nodes of a program, which has limits of its
 * own.  The leaves outside the driver each need a mask at worst.
 */
#define GBM_MAX_PREDICATE_DEPTH 20
#define GBM_MAX_PREDICATE_LEAVES 256
#define GBM_MAX_OTHER_INDEX_LEAVES 32

/*
 * The elements that one leaf may test.  One that tests more counts as several, but needs no
 * more masks.
 */
#define GBM_TESTS_PER_LEAF 5

/* In order: those with children, the leaf without a column, and then the leaves with one. */
typedef enum GbmPredicateKind
{
	GBM_PREDICATE_AND,
	GBM_PREDICATE_OR,
	GBM_PREDICATE_NOT,
	GBM_PREDICATE_IS_TRUE,
	GBM_PREDICATE_CONSTANT,     /* the argument, which is the same for all rows */
	GBM_PREDICATE_IS_NULL,      /* the column, or its bucket */
	GBM_PREDICATE_COMPARE,      /* the column, or its bucket, against the argument */
	GBM_PREDICATE_COMPARE_ANY,  /* the same against any element of the argument */
	GBM_PREDICATE_NOT_DISTINCT, /* the same for equality, with NULL equal to NULL */
	GBM_PREDICATE_NETWORK,      /* an inet column's containment; the strategy is an RT* number */
	GBM_PREDICATE_CONTAINS,     /* array column @> argument */
	GBM_PREDICATE_OVERLAPS,     /* array column && argument */
	GBM_PREDICATE_DOCUMENT,     /* jsonb column @> argument */
	GBM_PREDICATE_ANY_DOCUMENT, /* jsonb column @> ANY (argument) */
	GBM_PREDICATE_HAS_ELEMENT,  /* argument = ANY (array column) */
	GBM_PREDICATE_FORMULA, /* a condition on any of one index's columns, which ref.column ignores */
	GBM_PREDICATE_JOINED,  /* as the next, but over a joined column, whose key is the column */
	GBM_PREDICATE_FUNCTION /* the argument, a harmless expression over the column */
} GbmPredicateKind;

/* Joins btree's strategies, to stand for <>. */
#define GBM_NOT_EQUAL_STRATEGY 0

typedef struct GbmPredicate
{
	GbmPredicateKind kind;
	List *children;

	/* Leaves */
	Node *clause; /* what the leaf was made from, for estimates */
	GbmColumnRef ref;
	Node *argument;
	struct GbmFormula *formula;
	int max_tests; /* of a document's properties.  The heap's row decides the rest */
	struct GbmJoinedColumn *joined;

	/* Comparisons */
	GbmBucket *bucket; /* or NULL; a function of a time's fields has one too */
	int strategy;
	Oid argument_type; /* of the operator */
	Oid compare_function;
	Oid sort_function; /* for two arguments */
	Oid collation;
} GbmPredicate;

/* How many leaves this one counts as. */
static inline int
gbm_leaf_weight(const GbmPredicate *leaf)
{
	return Max((leaf->max_tests + GBM_TESTS_PER_LEAF - 1) / GBM_TESTS_PER_LEAF, 1);
}

/* How much of the limits above some predicates take. */
typedef struct GbmPredicateSize
{
	int nleaves;
	int nother_index_leaves;
	uint32 indexes; /* a bit for each index of the scope that is used */
} GbmPredicateSize;

/* Adds the predicate to *size.  False if the sum is then past a limit. */
extern bool gbm_predicate_fits(const GbmPredicate *predicate, GbmPredicateSize *size);

/* Constructors, for the matchers. */
extern GbmPredicate *gbm_predicate_node(GbmPredicateKind kind, List *children);
extern GbmPredicate *gbm_predicate_leaf(GbmPredicateKind kind, GbmColumnRef ref, Node *argument);
extern GbmPredicate *gbm_predicate_not(GbmPredicate *predicate); /* NULL stays NULL */

#endif
