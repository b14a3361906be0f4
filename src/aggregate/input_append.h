/*
 * input_append.h
 *	  Stands in for an Append's executor, and starts a child only when its rows are wanted.
 *
 * Starting and ending a plan node takes longer than counting a partition.  The plan is an ordinary
 * Append, and is pruned by PostgreSQL's own code.  Its state lists the children that have been
 * started, so it can be rescanned, ended and explained as usual.  It is never asked for a row.
 */
#ifndef GBM_INPUT_APPEND_H
#define GBM_INPUT_APPEND_H

#include "nodes/execnodes.h"

typedef struct GbmAppendChild
{
	Plan *plan;
	int shape;        /* input_shapes.h */
	List *indexes;    /* of a child with a shape: open, in the order of its scope */
	PlanState *state; /* NULL until it is started */
} GbmAppendChild;

typedef struct GbmAppend
{
	AppendState *state;
	int eflags;
	struct PartitionPruneState *pruning; /* or NULL */
	int nchildren;                       /* that are left after the pruning at the start */
	GbmAppendChild *children;
} GbmAppend;

/*
 * For a plan that is neither parallel nor asynchronous, with the shape of each of its children.
 * Lives in the query's memory.
 */
extern GbmAppend *gbm_append_begin(Append *plan, List *shapes, EState *estate, int eflags);

extern void gbm_append_start_child(GbmAppend *append, GbmAppendChild *child);

/* Begins a run, and lists the children that pruning leaves in it. */
extern List *gbm_append_begin_run(GbmAppend *append);

/* Ends the children that have been started, and closes the indexes. */
extern void gbm_append_end(GbmAppend *append);

#endif
