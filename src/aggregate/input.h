/*
 * input.h
 *	  Drives the plan below an aggregate, and fills the groups from its bitmaps and its rows.
 *
 * The partitions under a plain Append are counted without running their scans
 * (input_partitions.h).  Any other plan is run as usual, so that its pruning and its one-time
 * filters decide which scans take part.  If there are several, each returns no row at first and
 * waits.  When the plan has ended, or the waiting scans hold work_mem, they are counted in one
 * request and then asked for the rows that remain.
 *
 * In a parallel plan a range of blocks is counted as soon as it is claimed.  Otherwise the first
 * process to arrive would claim them all.
 */
#ifndef GBM_AGGREGATE_INPUT_H
#define GBM_AGGREGATE_INPUT_H

#include "aggregate/tallies.h"
#include "nodes/execnodes.h"

typedef struct GbmAggregateInput GbmAggregateInput;

/*
 * Starts the plan, whose shapes are gbm_list_shapes()'s, and becomes the consumer of its scans.
 * The caller rescans *state.  Lives in CurrentMemoryContext.
 */
extern GbmAggregateInput *gbm_aggregate_input_begin(Plan *plan, List *shapes, EState *estate,
                                                    int eflags, GbmGroups *groups,
                                                    PlanState **state);

/* Runs the plan to its end.  It may be called again after the plan has been rescanned. */
extern void gbm_aggregate_input_read(GbmAggregateInput *input);

/* The same with tallies.  Unless they are done, reset the groups and rescan the plan. */
extern GbmTallyOutcome gbm_aggregate_input_tally(GbmAggregateInput *input,
                                                 const GbmBoundShortlist *shortlist,
                                                 GbmTallyCounts *counts);

extern void gbm_aggregate_input_end(GbmAggregateInput *input);

#endif
