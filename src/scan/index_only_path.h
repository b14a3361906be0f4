/*
 * index_only_path.h
 *	  What the planner needs to offer a scan that decodes its rows.
 */
#ifndef GBM_INDEX_ONLY_PATH_H
#define GBM_INDEX_ONLY_PATH_H

#include "scan/coverage.h"
#include "scan/engine_cost.h"

/* Defines the setting that switches such scans off. */
extern void gbm_index_only_init(void);

/* May the scan decode its rows, with this index as its driver?  Its filter is not considered. */
extern bool gbm_index_covers_output(PlannerInfo *root, GbmPlannedIndex *index,
                                    GbmColumnSet *columns);

/* Likewise, with its filter. */
extern bool gbm_pushdown_is_covered(const GbmPushdown *pushdown, GbmColumnSet *columns);

/*
 * Adds the cost of finding the matches and decoding them, and of fetching those on changed pages.
 * The work and the fetches are those of a scan that reads the heap.
 */
extern void gbm_cost_add_decoding(GbmCost *cost, const GbmPushdown *pushdown, GbmColumnSet columns,
                                  GbmEngineWork filter_work, const GbmFetches *matches);

#endif
