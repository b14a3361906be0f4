/*
 * node.h
 *	  Custom Scan (GpuBitmapJoin): a fact table joined by equality to its dimensions.
 *
 * The node reads its dimensions first, and narrows the fact table's scans to the rows whose keys
 * they accept.  It then joins the rows that those scans return, as a hash join would.  An aggregate
 * above it can count most rows from the index, through the dimensions' lookups, and have it join
 * only the rest.
 */
#ifndef GBM_JOIN_NODE_H
#define GBM_JOIN_NODE_H

#include "nodes/extensible.h"

#define GBM_JOIN_NAME "GpuBitmapJoin"

/*
 * The node's first child returns the fact table's columns.  Each further one returns a dimension's
 * key and columns.  custom_scan_tlist has all of the columns, in that order.  A NOT IN has no
 * child, and has its SubPlan for a clause.
 */
typedef struct GbmJoinPlan
{
	List *clauses;  /* for each dimension: its operator, on the fact table's key and a NULL */
	List *types;    /* a JoinType for each */
	List *by_index; /* for each, whether it may be read from its index */
	List *unique;   /* for each, whether the planner has proven that no key repeats */
	bool is_counted;
} GbmJoinPlan;

extern const CustomScanMethods gbm_join_methods;

/* Fills in custom_exprs and custom_private. */
extern void gbm_join_plan_store(const GbmJoinPlan *plan, CustomScan *scan);

/* The plan below that returns the fact table's rows; NULL if the node is not a GpuBitmapJoin. */
extern PlanState *gbm_join_facts(PlanState *node);

/* A dimension by which to sift pending rows, and the driver's column with its key. */
typedef struct GbmSieve
{
	struct GbmDimension *dimension;
	int column;
} GbmSieve;

/* What an aggregate needs to count one scan's joined rows, in terms of that scan's scope. */
typedef struct GbmJoinedScan
{
	List *outputs; /* the join's target list */
	List *filters; /* clauses that hold for the joined rows, besides the scan's own filter */
	List *strays;  /* of GbmFilter: rows with several matches, which must be left to the heap */
	List *sieves;  /* of GbmSieve, the finest first */
} GbmJoinedScan;

/*
 * For one of the fact table's scans that is running, in CurrentMemoryContext.  False if only the
 * backend can join its rows.
 */
extern bool gbm_join_describe(PlanState *node, PlanState *scan, GbmJoinedScan *joined);

/* Once the node has returned its last row, has it go on with the rows of one scan below it. */
extern void gbm_join_continue(PlanState *node, PlanState *scan);

/* Is it a right join (right_join.h)?  It then returns the rows of an inner one. */
extern bool gbm_join_keeps_rows(PlanState *node);

/*
 * Once such a node has run: each row of that dimension in turn, as a row of custom_scan_tlist whose
 * other columns are NULL.  Returns NULL after the last, and then starts again.
 */
extern TupleTableSlot *gbm_join_next_kept_row(PlanState *node);

#endif
