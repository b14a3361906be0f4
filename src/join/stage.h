/*
 * stage.h
 *	  Joins rows to one dimension in the backend.  A join has one stage for each, in a chain.
 *
 * A joined row has the fact table's columns, and then those of each dimension in turn.  A stage
 * takes rows that are complete up to its own columns, and fills those in.
 */
#ifndef GBM_STAGE_H
#define GBM_STAGE_H

#include "join/dimension.h"

typedef struct GbmStage GbmStage;

/*
 * The first stage has no previous one.  The slot is virtual and has the descriptor of a joined row,
 * from which the expression computes the fact table's key.
 */
extern GbmStage *gbm_stage_create(GbmDimension *dimension, GbmStage *previous, int first_column,
                                  ExprState *key, TupleTableSlot *row, EState *estate);

/*
 * The next row in the stage's slot, or NULL when the plan's rows have all been joined.  After that
 * it may be given another plan.
 */
extern TupleTableSlot *gbm_stage_next(GbmStage *stage, PlanState *facts);

/* Drops the rows that this stage and those before it hold. */
extern void gbm_stage_reset(GbmStage *stage);

#endif
