/*
 * row_free.h
 *	  Expressions that a node evaluates while it has no row.
 */
#ifndef GBM_ROW_FREE_H
#define GBM_ROW_FREE_H

#include "nodes/plannodes.h"

/*
 * Wherever part of custom_exprs equals an entry of custom_scan_tlist, such as a parameter that is
 * also a key, the planner makes it read that column of the node's row.  This undoes that, in a
 * copy.
 */
extern Node *gbm_row_free_expr(const CustomScan *scan, Node *expr);

#endif
