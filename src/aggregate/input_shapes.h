/*
 * input_shapes.h
 *	  Finds the partitions for which an aggregation needs to be matched and bound only once.
 *
 * Two scans have one shape if their clauses, their outputs and the definitions of their indexes
 * differ only in the table that they name.
 */
#ifndef GBM_INPUT_SHAPES_H
#define GBM_INPUT_SHAPES_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/* Of a plan that has to be run: an ordinary one, or a scan under a one-time filter. */
#define GBM_NO_SHAPE (-1)

/*
 * For the plan below an aggregate, as it is before setrefs.c: the shape of each child, numbered
 * from 0.  NIL unless the plan is an Append that input_append.h can stand in for.
 */
extern List *gbm_list_shapes(PlannerInfo *root, const Plan *plan);

#endif
