/*
 * path.h
 *	  Paths and plans for GpuBitmapScan.
 */
#ifndef GBM_SCAN_PATH_H
#define GBM_SCAN_PATH_H

#include "scan/cost.h"

/* Is this a table of its own that GpuBitmapScan could read? */
extern bool gbm_rel_is_scannable(RelOptInfo *rel, const RangeTblEntry *rte);

/* Offers the planner scans of the table. */
extern void gbm_add_scan_paths(PlannerInfo *root, RelOptInfo *rel);

/* A path that returns nrows with the given cost.  NULL if it is to be parallel, and cannot be. */
extern Path *gbm_make_scan_path(const GbmPushdown *pushdown, PathTarget *target,
                                const GbmCost *cost, double nrows, bool parallel);

extern bool gbm_path_is_scan(const Path *path);

/* Says of such a path whether it was priced as decoding its rows.  At first it is not. */
extern void gbm_scan_path_set_index_only(Path *path, bool is_index_only);

#endif
