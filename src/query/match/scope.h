/*
 * scope.h
 *	  The gpubitmap indexes of one table that a query may use, and their columns as expressions.
 *
 * The planner and the executor match clauses against the same scope, and so reach the same result.
 * The first index is the driver: its segments produce the rows, and the others only filter them.
 */
#ifndef GBM_SCOPE_H
#define GBM_SCOPE_H

#include "nodes/primnodes.h"
#include "segment/key.h"

#define GBM_MAX_SCOPE_INDEXES 32

typedef struct GbmIndex
{
	Relation relation; /* the caller keeps it open */
	int ncolumns;
	Node **exprs;
	GbmKeyType *types;
} GbmIndex;

typedef struct GbmScope
{
	int varno; /* of the table, in the expressions to be matched */
	int nindexes;
	GbmIndex *indexes[GBM_MAX_SCOPE_INDEXES];
	int njoined; /* under a join: the columns of its dimensions (joined.h) */
	struct GbmJoinedColumn *joined;
} GbmScope;

typedef struct GbmColumnRef
{
	int index; /* in the scope */
	int column;
} GbmColumnRef;

#define GBM_BEFORE_FIRST_COLUMN ((GbmColumnRef){0, -1})

extern GbmIndex *gbm_index_describe(Relation index, int varno);

/* Advances *ref to the next index column that holds this expression.  False if there is none. */
extern bool gbm_scope_next_column(const GbmScope *scope, Node *expr, GbmColumnRef *ref);

/* The first such column that is not an array. */
extern bool gbm_scope_find_scalar(const GbmScope *scope, Node *expr, GbmColumnRef *ref);

/*
 * Does the expression have one value for all the table's rows?  Volatility is not considered.  A
 * varno of 0 stands for a whole join, in which every column varies.
 */
extern bool gbm_scope_is_constant(const GbmScope *scope, Node *expr);

/* Removes casts that change no bytes. */
extern Node *gbm_strip_relabels(Node *expr);

/* The test of one arm of a CASE.  For "CASE x WHEN y", that is "x = y". */
extern Node *gbm_case_test(const CaseExpr *choice, const CaseWhen *when);

static inline const GbmKeyType *
gbm_scope_type(const GbmScope *scope, GbmColumnRef ref)
{
	return &scope->indexes[ref.index]->types[ref.column];
}

#endif
