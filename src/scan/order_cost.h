/*
 * order_cost.h
 *	  The cost of reading a table's rows in order, and whether that is safe to offer.
 */
#ifndef GBM_ORDER_COST_H
#define GBM_ORDER_COST_H

#include "scan/coverage.h"
#include "scan/order_node.h"
#include "scan/pushdown.h"

/*
 * Sets both costs of a path that has its pathkeys.  Its scan decodes the given columns, or if that
 * is NULL, it fetches its rows.  False if the path is not to be offered: a btree would be
 * quicker, or a sort might be far quicker and is enabled.
 */
extern bool gbm_cost_order(Path *path, const GbmPushdown *pushdown, const GbmOrderPlan *plan,
                           const GbmColumnSet *decoded);

#endif
