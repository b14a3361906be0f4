/*
 * repeats.h
 *	  Scans that a nested loop repeats for each of its outer rows.
 *
 * A btree finds one value in a few pages, but each scan of ours reads whole columns.  If the
 * planner expects one outer row and gets a thousand, the loop is many times slower than a hash join
 * would have been.  So such a scan is priced for the most outer rows that the statistics allow.
 */
#ifndef GBM_REPEATS_H
#define GBM_REPEATS_H

#include "scan/cost.h"

/* How often the planner expects a scan with these parameters to run.  1 if they are NULL. */
extern double gbm_expected_loops(PlannerInfo *root, const ParamPathInfo *parameters);

/* How many times more rows than expected a relation may have, as far as statistics bound it. */
extern double gbm_underestimate(PlannerInfo *root, const RelOptInfo *rel);

/* By how much to multiply the cost of one run of a scan with these parameters.  At least 1. */
extern double gbm_repeat_factor(PlannerInfo *root, RelOptInfo *rel, const ParamPathInfo *parameters,
                                const GbmCost *cost);

#endif
