/*
 * right_join.h
 *	  An outer join that keeps a dimension's rows, as in "FROM depots LEFT JOIN parcels".
 *
 * A row that has no match gets NULLs for the fact table and its other dimensions.  If all
 * aggregates skip such a row, and no key of a group reads those NULLs, it does nothing but make its
 * group exist.  A row that has a match may as well do so too.  So the join runs as an inner one,
 * and the aggregate adds an empty group for each row of the dimension, matched or not.
 */
#ifndef GBM_RIGHT_JOIN_H
#define GBM_RIGHT_JOIN_H

#include "nodes/pathnodes.h"

/* Is the join the query's last, and its result only used in that way? */
extern bool gbm_right_join_only_keeps_groups(PlannerInfo *root, const RelOptInfo *join,
                                             const RelOptInfo *dimension);

#endif
