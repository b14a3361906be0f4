/*
 * input_append.c
 *	  Does for an Append what ExecInitNode() would, but for starting its children.
 */
#include "postgres.h"

#include "access/genam.h"
#include "executor/execPartition.h"

#include "compat.h"
#include "aggregate/input_append.h"
#include "aggregate/input_shapes.h"
#include "scan/node.h"

/* Only what is open is safe from TRUNCATE, DROP INDEX and the like in the query's transaction. */
static void
open_relations(GbmAppendChild *child, EState *estate, int eflags)
{
	const CustomScan *plan = (const CustomScan *) child->plan;
	LOCKMODE lockmode = exec_rt_fetch(plan->scan.scanrelid, estate)->rellockmode;
	ListCell *cell;

	(void) ExecOpenScanRelation(estate, plan->scan.scanrelid, eflags);
	foreach (cell, gbm_scan_index_oids(plan))
		child->indexes = lappend(child->indexes, index_open(lfirst_oid(cell), lockmode));
}

GbmAppend *
gbm_append_begin(Append *plan, List *shapes, EState *estate, int eflags)
{
	GbmAppend *append = palloc(sizeof(GbmAppend));
	AppendState *state = makeNode(AppendState);
	Bitmapset *kept = NULL;

	state->ps.plan = &plan->plan;
	state->ps.state = estate;
	if (estate->es_instrument != 0)
		state->ps.instrument = InstrAlloc(1, estate->es_instrument, false);
	*append = (GbmAppend){.state = state, .eflags = eflags};
	append->pruning = gbm_begin_pruning(&state->ps, plan, &kept);
	if (append->pruning == NULL)
		kept = bms_add_range(NULL, 0, list_length(plan->appendplans) - 1);

	state->appendplans = palloc(bms_num_members(kept) * sizeof(PlanState *));
	append->children = palloc(bms_num_members(kept) * sizeof(GbmAppendChild));
	for (int i = -1; (i = bms_next_member(kept, i)) >= 0;)
	{
		GbmAppendChild child = {list_nth(plan->appendplans, i), list_nth_int(shapes, i)};

		if (child.shape != GBM_NO_SHAPE && (eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
			open_relations(&child, estate, eflags);
		append->children[append->nchildren++] = child;
	}
	return append;
}

void
gbm_append_start_child(GbmAppend *append, GbmAppendChild *child)
{
	AppendState *state = append->state;
	MemoryContext caller = MemoryContextSwitchTo(state->ps.state->es_query_cxt);

	child->state = ExecInitNode(child->plan, state->ps.state, append->eflags);
	state->appendplans[state->as_nplans++] = child->state;
	MemoryContextSwitchTo(caller);
}

List *
gbm_append_begin_run(GbmAppend *append)
{
	bool is_pruned = append->pruning != NULL && append->pruning->do_exec_prune;
	Bitmapset *kept = is_pruned ? gbm_unpruned_subplans(append->pruning) : NULL;
	List *children = NIL;

	if (append->state->ps.chgParam != NULL)
		ExecReScan(&append->state->ps);
	for (int i = 0; i < append->nchildren; i++)
	{
		if (!is_pruned || bms_is_member(i, kept))
			children = lappend(children, &append->children[i]);
	}
	bms_free(kept);
	return children;
}

void
gbm_append_end(GbmAppend *append)
{
	ListCell *cell;

	ExecEndNode(&append->state->ps);
	for (int i = 0; i < append->nchildren; i++)
	{
		foreach (cell, append->children[i].indexes)
			index_close(lfirst(cell), NoLock);
	}
}
