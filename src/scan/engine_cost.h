/*
 * engine_cost.h
 *	  What it costs to find a scan's matches in the bitmaps, from the sizes in the directories.
 */
#ifndef GBM_ENGINE_COST_H
#define GBM_ENGINE_COST_H

#include "scan/cost.h"

/* What an engine has to do for one request over the whole table. */
typedef struct GbmEngineWork
{
	double nbytes;        /* of bitmaps */
	double ndecoded_rows; /* rows that it handles one by one */
} GbmEngineWork;

/* The size of a column's bitmaps: all, or those that a clause of this selectivity reads. */
extern double gbm_column_bytes(const GbmView *view, int column);
extern double gbm_clause_bytes(const GbmView *view, int column, Selectivity selectivity);

/* Adds the work of reading a column, and of going from this many rows' codes to their keys. */
extern void gbm_work_add_keys(GbmEngineWork *work, const GbmView *view, int column, double nrows);

/* Adds the work of evaluating these predicates, of which some may be NULL. */
extern void gbm_work_add_predicates(GbmEngineWork *work, const GbmPushdown *pushdown,
                                    List *predicates);

/* The cost of fixing a view and testing its pending rows. */
extern Cost gbm_cost_of_view(const GbmView *view);

/* Adds that for each index, and the sweeps of dictionaries that the clauses and conditions need. */
extern void gbm_cost_add_preparation(GbmCost *cost, const GbmPushdown *pushdown);

/* Adds the cost of one request on the engine that "auto" would choose. */
extern void gbm_cost_add_request(GbmCost *cost, const GbmEngineWork *work);

/* What it takes to get the values of a scan's matches from the index. */
typedef struct GbmColumnReading
{
	double nbytes; /* of bitmaps, which are part of the engine's work */
	Cost backend;  /* of turning codes into rows */
} GbmColumnReading;

/* Adds what keeps a plan with such work from being chosen where fetching the matches is quicker. */
extern void gbm_cost_add_column_penalty(GbmCost *cost, const GbmPushdown *pushdown,
                                        const GbmEngineWork *work, GbmColumnReading reading,
                                        const GbmFetches *matches);

/* The average bytes, in one row, of the table's columns that these RestrictInfos read. */
extern double gbm_value_bytes(PlannerInfo *root, const RelOptInfo *rel, List *clauses);

/* Adds the cost of giving functions so many values of this average length, if that is long. */
extern void gbm_cost_add_long_values(GbmCost *cost, RelOptInfo *rel, double nvalues,
                                     double value_bytes);

/* Adds the work of computing a formula over the view's columns, for so many rows. */
extern void gbm_work_add_formula(GbmEngineWork *work, const GbmView *view,
                                 const struct GbmFormula *formula, double nrows);

/* Adds the work of looking up one of the view's columns, for so many rows. */
extern void gbm_work_add_lookup(GbmEngineWork *work, const GbmView *view, int column, double nrows);

/* Evaluating the predicate's functions on the distinct values of their columns. */
extern Cost gbm_cost_of_sweep(const GbmPushdown *pushdown, const GbmPredicate *predicate);

#endif
