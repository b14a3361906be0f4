/*
 * path.h
 *	  Paths and plans for GpuBitmapJoin.
 */
#ifndef GBM_JOIN_PATH_H
#define GBM_JOIN_PATH_H

#include "join/dimension_path.h"
#include "scan/engine_cost.h"

/*
 * Adds the cost of narrowing one partition's scan, whose keys are given, by those of them that its
 * driver has.  Returns the share of the rows that then remain.  A cautious share allows for the
 * most rows that each dimension may have.
 */
extern double gbm_cost_add_narrowing(GbmCost *cost, GbmEngineWork *work,
                                     const GbmPushdown *pushdown, const GbmJoinLayout *layout,
                                     List *keys, bool is_cautious);

/*
 * Joins the rows of a path that returns the layout's fact columns, for an aggregate that counts the
 * others.  NULL if that path is partial, and a dimension cannot be read by parallel workers.
 */
extern Path *gbm_make_counted_join_path(const GbmJoinLayout *layout, Path *facts, List *outputs);

/* Offers the planner paths that return the star's rows. */
extern void gbm_add_join_paths(PlannerInfo *root, const GbmStar *star);

#endif
