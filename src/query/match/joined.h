/*
 * joined.h
 *	  Columns of a join's dimensions, which a fact table's index reaches by looking up its own keys.
 *
 * In an expression that is matched against a scope, a joined column is a Var of INDEX_VAR, whose
 * attribute number is its place in the scope's array plus one.
 */
#ifndef GBM_JOINED_H
#define GBM_JOINED_H

#include "query/match/predicate.h"

typedef struct GbmJoinedColumn
{
	int key; /* the driver's column that holds the key of its dimension */

	/* The planner's estimates of its values: how many there probably are, and may well be */
	double ndistinct;
	double most_distinct;

	/* For the executor.  The lookup (query/bind/lookup.h) gives each key the code of its value. */
	struct GbmLookup *codes;
	const NullableDatum *values; /* by code; NULL is a value like any other */
	MemoryContext context;       /* lasts as long as this struct */
	struct GbmNumber *number;    /* made by query/value on first use */
	bool has_strays;
} GbmJoinedColumn;

/* The joined column that the expression is, or NULL. */
extern GbmJoinedColumn *gbm_joined_column(const GbmScope *scope, Node *expr);

/* A leaf for a harmless condition on one joined column.  NULL if the clause is anything else. */
extern GbmPredicate *gbm_joined_match(const GbmScope *scope, Node *clause);

/* A scope whose only column is the one that such a leaf reads, for gbm_function_bind(). */
extern GbmScope *gbm_joined_scope(const GbmScope *scope, Node *clause);

#endif
