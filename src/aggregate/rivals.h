/*
 * rivals.h
 *	  Corrections to the contest between a GpuBitmapAggregate and ordinary plans.
 */
#ifndef GBM_RIVALS_H
#define GBM_RIVALS_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

/*
 * A Parallel Append shares out the scans of small partitions, and nothing charges it for starting
 * workers that each open every partition.  Where only that puts it ahead, ours takes its place.
 */
extern void gbm_undercut_workers(const RelOptInfo *output_rel, Path *serial, int npartitions);

/* For PostgreSQL to sort a row for a DISTINCT aggregate, in steps of cpu_operator_cost. */
#define GBM_SORTED_ROW_STEPS 30.0

/*
 * Call this before adding a tally's path.  An ordinary aggregate is not charged for the groups that
 * ANALYZE missed, which on a skewed column may be nearly all, nor for most of its sorts.  Where
 * only that puts it ahead, ours takes its place.
 */
extern void gbm_undercut_grouping(const RelOptInfo *output_rel, Path *tally, double nmissed_groups,
                                  double nsorted_rows);

/*
 * If TimescaleDB's hook runs after ours, it replaces all paths by its own wherever an ordinary
 * aggregate is left, such as one that was kept only for its order.  All that shows of an extension
 * like that is the state that it keeps on the table.
 *
 * So if ours is the cheapest, this drops those that cost more than ours would with a sort.
 */
extern void gbm_drop_dearer_paths(PlannerInfo *root, RelOptInfo *output_rel,
                                  const CustomPathMethods *ours);

/*
 * Call this before adding the serial path of a join.  Reading the dimensions and the keys is much
 * of any plan's cost, so plans often all but tie.  Ours then wins, since a rival that joins rows
 * slows down with each row beyond its estimate, and with each page that is not cached.
 */
extern void gbm_win_near_tie(const RelOptInfo *output_rel, Path *serial);

#endif
