/*
 * cost.h
 *	  What engines and heap fetches cost, in the planner's units.
 */
#ifndef GBM_COST_H
#define GBM_COST_H

#include "scan/pushdown.h"

/* What an engine has to do for one request over the whole table. */
typedef struct GbmEngineWork
{
	double nbytes;        /* of bitmaps */
	double ndecoded_rows; /* rows that it handles one by one */
	double nswept_values; /* that the backend gives to a function first */
} GbmEngineWork;

typedef struct GbmCost
{
	Cost setup;       /* paid in full by each parallel participant */
	Cost shared;      /* divided among them */
	Cost first_touch; /* added to that in a new process, which has yet to map the pages */
	Cost disk;
	double npages; /* of the heap and the indexes, to choose the number of workers */
} GbmCost;

/* The size of a column's bitmaps. */
extern double gbm_column_bytes(const GbmView *view, int column);

/* Adds the work of evaluating these predicates, of which some may be NULL. */
extern void gbm_work_add_predicates(GbmEngineWork *work, const GbmPushdown *pushdown,
                                    List *predicates);

/* Adds the cost of fixing views, and of one request on the engine that "auto" would choose. */
extern void gbm_cost_add_views(GbmCost *cost, const GbmPushdown *pushdown);
extern void gbm_cost_add_request(GbmCost *cost, const GbmEngineWork *work);

/* Adds the cost of fetching rows that lie scattered over the given share of the heap. */
extern void gbm_cost_add_fetches(GbmCost *cost, const GbmPushdown *pushdown, double nrows,
                                 double heap_share, double loop_count);

/* Beyond this many, starting another worker takes longer than it saves. */
extern int gbm_cost_useful_workers(const GbmCost *cost);

/* To be added once for each Gather, since parallel_setup_cost is too low for work this short. */
extern Cost gbm_cost_of_workers(int nworkers);

/* Sets the total cost, and divides the rows, according to path->parallel_workers. */
extern void gbm_cost_apply(const GbmCost *cost, Path *path);

/* amcostestimate: the cost of PostgreSQL's own Bitmap Index Scan. */
extern void gbm_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count,
                              Cost *startup_cost, Cost *total_cost, Selectivity *selectivity,
                              double *correlation, double *pages);

#endif
