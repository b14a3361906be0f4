/*
 * order_path.h
 *	  Paths and plans for GpuBitmapOrder.
 */
#ifndef GBM_ORDER_PATH_H
#define GBM_ORDER_PATH_H

#include "nodes/pathnodes.h"

/* Defines the setting that switches such plans off. */
extern void gbm_order_path_init(void);

/* Offers the table's rows in the order of the query, if only some of them may be wanted. */
extern void gbm_add_order_paths(PlannerInfo *root, RelOptInfo *rel);

#endif
