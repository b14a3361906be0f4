/*
 * node.h
 *	  Custom Scan (GpuBitmapScan): the rows of one table that a tree of conditions selects.
 */
#ifndef GBM_SCAN_NODE_H
#define GBM_SCAN_NODE_H

#include "aggregate/groups.h"
#include "nodes/extensible.h"

#define GBM_SCAN_NAME "GpuBitmapScan"

typedef struct GbmScanPlan
{
	List *index_oids;      /* the scope, driver first */
	List *pushed;          /* clauses that the indexes answer */
	List *implied;         /* clauses that hold for every row of a partial driver */
	double rows_per_block; /* expected to satisfy them */
	bool may_stop_early;
} GbmScanPlan;

extern const CustomScanMethods gbm_scan_methods;

/* Fills in custom_exprs and custom_private. */
extern void gbm_scan_plan_store(const GbmScanPlan *plan, CustomScan *scan);

/*
 * If the node is a GpuBitmapScan, whose target list must then be the aggregation's inputs, lets it
 * add rows to the groups straight from the bitmaps.  It goes on returning all its other rows.
 */
extern void gbm_scan_attach_groups(PlanState *node, GbmGroups *groups);

#endif
