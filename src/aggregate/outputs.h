/*
 * outputs.h
 *	  Turns finished groups into the rows of an aggregate node.
 */
#ifndef GBM_OUTPUTS_H
#define GBM_OUTPUTS_H

#include "aggregate/groups.h"
#include "nodes/execnodes.h"

typedef struct GbmOutputs GbmOutputs;

/* For a node whose scan slot has the outputs.  Lives in CurrentMemoryContext. */
extern GbmOutputs *gbm_outputs_create(CustomScanState *node, GbmGroups *groups, List *fractions);

/*
 * Stores the next group in that slot.  Its values last until the next call, and for as long as
 * CurrentMemoryContext.  At the end the slot, which must be empty, stays so.
 */
extern void gbm_outputs_next(GbmOutputs *outputs);

#endif
