/*
 * candidates.h
 *	  The columns and expressions that an index might hold for a query.  Trials then choose.
 */
#ifndef GBM_CANDIDATES_H
#define GBM_CANDIDATES_H

#include "advice/column.h"
#include "query/match/reasons.h"

typedef struct GbmTableColumns
{
	Oid target;    /* see tables.h */
	List *columns; /* of GbmIndexColumn */
	double nrows;  /* in the partitions that the query reads, once for each time that it does */
	int nleaves;
	List *unordered;        /* columns, as Vars, whose types cannot be indexed */
	bool has_unnamed_field; /* of a document: its key is a parameter */

	/* For a trial */
	bool as_it_is;    /* with the indexes that it has, in place of one on these columns */
	double more_rows; /* than it has, in each partition */
} GbmTableColumns;

/* The entry for a target in a list of GbmTableColumns, or NULL. */
extern GbmTableColumns *gbm_columns_of_target(List *tables, Oid target);

/*
 * A GbmTableColumns for each table that the planned query reads and that can be indexed.  What is
 * grouped, aggregated or joined by comes before what is only filtered on.  Fields of documents are
 * always among the candidates, and other expressions that conditions compare if they are asked for.
 */
extern List *gbm_candidates(PlannerInfo *top, bool with_expressions);

/* Adds the expression that a reason blames, if it is safe to index.  Returns whether it was new. */
extern bool gbm_add_blamed_candidate(List *tables, const GbmReason *reason);

/* What one would index to serve an expression: itself, or what it compares.  Or NULL. */
extern Node *gbm_indexable_part(Node *expr, int varno);

/* An index on an expression that fails for some value would refuse the rows that have it. */
extern bool gbm_never_fails(Node *expr);

#endif
