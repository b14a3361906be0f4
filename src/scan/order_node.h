/*
 * order_node.h
 *	  Custom Scan (GpuBitmapOrder): the rows of the GpuBitmapScan below it, in order.
 */
#ifndef GBM_ORDER_NODE_H
#define GBM_ORDER_NODE_H

#include "nodes/extensible.h"

#define GBM_ORDER_NAME "GpuBitmapOrder"

/* A key is a list of OIDs and numbers, in this order. */
typedef enum GbmSortField
{
	GBM_SORT_COLUMN,    /* of the driver */
	GBM_SORT_ATTRIBUTE, /* in the scan's output */
	GBM_SORT_OPERATOR,
	GBM_SORT_COLLATION,
	GBM_SORT_NULLS_FIRST
} GbmSortField;

typedef struct GbmOrderPlan
{
	List *keys;
	double nmatches; /* expected to satisfy the pushed clauses */

	/* The rows that will be asked for: the sum of the limits, or without them a guess. */
	List *limits;
	double nwanted;
	double first_matches_per_row; /* what the first band should hold for each of those */
} GbmOrderPlan;

extern const CustomScanMethods gbm_order_methods;

/* Fills in custom_exprs and custom_private. */
extern void gbm_order_plan_store(const GbmOrderPlan *plan, CustomScan *scan);

/* The rows that a band is made for at least, and how many times the rows so far at most. */
#define GBM_MIN_BAND_ROWS 8
#define GBM_BAND_GROWTH 3

#endif
