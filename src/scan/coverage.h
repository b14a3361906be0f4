/*
 * coverage.h
 *	  Whether the driver holds all that some expressions read of the table.
 *
 * The planner asks this to price a scan.  The executor asks again, of the plan's final expressions,
 * and its answer decides whether rows are decoded.
 */
#ifndef GBM_COVERAGE_H
#define GBM_COVERAGE_H

#include "query/request/row_cursor.h"

/* The column of the driver that returns the value of this very node, or -1. */
extern int gbm_returning_column(const GbmScope *scope, Node *node);

/*
 * Sets *columns to those that the expressions read.  False if they read anything else of the table,
 * but for tableoid.  Rows that are to be locked or changed are named by ctid, and so never covered.
 */
extern bool gbm_driver_covers(const GbmScope *scope, Node *exprs, GbmColumnSet *columns);

/* Do the expressions ask how a value is stored, like pg_column_size()?  Only the heap can tell. */
extern bool gbm_inspects_storage(Node *exprs);

#endif
