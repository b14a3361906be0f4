/*
 * dimension.h
 *	  One dimension of a running join: its rows for the backend, and its lookups for an engine.
 *
 * It is read under the query's snapshot each time the query runs, and again when its parameters
 * change.
 */
#ifndef GBM_DIMENSION_H
#define GBM_DIMENSION_H

#include "utils/tuplestore.h"

#include "join/index_reading.h"
#include "join/spill.h"

/* Fetching a row of a dimension takes as long as holding back this many fact rows. */
#define GBM_ROWS_PER_FETCHED_ROW 4

/* What EXPLAIN ANALYZE shows, of the latest reading. */
typedef struct GbmDimensionReport
{
	const char *source; /* NULL if it has not been read */
	uint64 npassed;
	uint64 nfetched; /* of one that is read from its index, for fact rows in the backend */
	bool has_repeats;
} GbmDimensionReport;

typedef struct GbmDimension
{
	/* Set by the caller, before gbm_dimension_init() */
	JoinType type;  /* inner, left, semi or anti */
	bool is_not_in; /* an anti join that drops every row for which a comparison is NULL */
	bool is_kept;   /* an inner join that stands in for a right one (right_join.h) */
	PlanState *plan;
	GbmRowShape shape; /* only its key, and is_unique */
	uint32 max_keys;
	bool is_counted; /* an aggregate will read its columns through lookups */

	GbmIndexReading *index; /* or NULL */
	bool has_run_plan;
	GbmDimensionReport report;

	/* Of the current reading, if there is one */
	MemoryContext context;
	bool is_read;
	bool has_null_key;        /* known only if it was read by its plan */
	GbmLookup *lookup;        /* of its keys; NULL if it has too many */
	GbmJoinedColumn *columns; /* NULL if an aggregate cannot count through it */
	GbmLookup *repeats; /* the keys for which the lookup gives just one of several rows; or NULL */

	/* For the backend: a table or a spill.  Both are NULL while the rows are only in the index. */
	GbmRowTable *table;
	GbmSpill *spill;
	bool is_whole;   /* else they hold the rows of the latest fetch */
	double nbatched; /* the fact rows that fetches have been made for */

	/* If it is kept: all of its rows, whatever their keys */
	Tuplestorestate *kept_rows;
	TupleTableSlot *kept_row;
} GbmDimension;

/* With may_use_index, the plan is a scan that the planner has found fit for index_reading.h. */
extern void gbm_dimension_init(GbmDimension *dimension, bool may_use_index);

/* Reads those that have not been read.  The ones that come from their indexes share a call. */
extern void gbm_dimensions_read(GbmDimension *dimensions, int count);

/* For one that is not whole: gets all of its rows, or at least those whose keys are in a set. */
extern void gbm_dimension_fetch(GbmDimension *dimension, GbmLookup *wanted);

/* Can it drop some fact rows by their keys, more cheaply than they are fetched? */
extern bool gbm_dimension_may_sift(const GbmDimension *dimension);

typedef struct GbmSiftedRow
{
	Datum key;    /* not NULL */
	uint64 place; /* for the caller */
} GbmSiftedRow;

/* For such a dimension: drops rows that have no match.  Returns how many remain at the front. */
extern uint32 gbm_dimension_sift(GbmDimension *dimension, GbmSiftedRow *rows, uint32 count);

/* Copies out the columns of a kept row.  False after the last, and then it starts again. */
extern bool gbm_dimension_next_kept(GbmDimension *dimension, Datum *values, bool *isnull);

/* Ends the current reading, and frees its memory and files. */
extern void gbm_dimension_forget(GbmDimension *dimension);

/* Does the join keep a fact row whose key is NULL, or one whose key matches nothing? */
extern bool gbm_dimension_keeps_unmatched(const GbmDimension *dimension, bool key_is_null);

/* The fact rows that the join may keep, given the driver's column and the lookup of its values. */
extern GbmFilter *gbm_dimension_filter(const GbmDimension *dimension, int column,
                                       GbmLookup *lookup);

#endif
