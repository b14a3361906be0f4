/*
 * cost.h
 *	  The cost of a scan, in the planner's units: its heap fetches, and how workers share it.
 *
 * Work is counted in steps of cpu_operator_cost.  A step stands for about 4 ns, which is what it
 * comes to in a sequential scan of cached rows.  "make bench-planner" checks the choices.
 */
#ifndef GBM_COST_H
#define GBM_COST_H

#include "scan/clustering.h"

typedef struct GbmCost
{
	Cost setup;       /* paid in full by each parallel participant */
	Cost shared;      /* divided among them */
	Cost first_touch; /* added to that in a new process, which has yet to map the pages */
	Cost disk;        /* not divided, as in PostgreSQL's own scans */
	double npages;    /* of the heap and the indexes, to choose the number of workers */
	bool will_fall;   /* later runs will cost less, whatever ANALYZE and VACUUM do */
} GbmCost;

/* The rows that one scan reads from the heap. */
typedef struct GbmFetches
{
	double nrows;
	double heap_share; /* of the table's pages, those that must be read if a match is there */
	GbmClustering clustering;
	double nloops; /* how often the scan runs, if more than once */
} GbmFetches;

extern void gbm_cost_add_fetches(GbmCost *cost, PlannerInfo *root, RelOptInfo *rel,
                                 const GbmFetches *fetches);

/* How many processes would share a sequential scan of the table.  At least 1. */
extern double gbm_sequential_participants(RelOptInfo *rel);

/* The work of the busiest process in the quickest sequential scan of the table. */
extern Cost gbm_sequential_work(RelOptInfo *rel);

/*
 * What to add to the cost of a plan whose busiest process has this much work, besides the disk's.
 * Zero unless that takes longer than a parallel sequential scan of the table.
 */
extern Cost gbm_cost_handicap(RelOptInfo *rel, Cost work, Cost disk);

/* Beyond this many, starting another worker takes longer than it saves. */
extern int gbm_cost_useful_workers(const GbmCost *cost);

/* To be added once for each Gather, since parallel_setup_cost is too low for work this short. */
extern Cost gbm_cost_of_workers(int nworkers);

/* Sets the total cost, and divides the rows, according to path->parallel_workers. */
extern void gbm_cost_apply(const GbmCost *cost, Path *path);

#endif
