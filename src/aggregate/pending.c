/*
 * pending.c
 *	  Computes an aggregation's inputs from the values of pending rows.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "aggregate/pending.h"
#include "join/dimension.h"

struct GbmPendingCounter
{
	GbmGroups *groups;
	GbmCursor *cursor;
	List *inputs;
	ExprContext *econtext;
	MemoryContext context;
	GbmDimension *sieve; /* as in GbmJoinedScan */
	int sieve_column;

	/* The inputs, as computed from a slot of stored values.  Made when a row is first pending. */
	bool is_prepared;
	bool needs_heap; /* an input reads more than the driver's columns */
	List *columns;   /* of the driver, for each attribute of the slot */
	List *stored_exprs;
	TupleTableSlot *stored;
	ProjectionInfo *projection;
};

GbmPendingCounter *
gbm_pending_counter_create(GbmGroups *groups, GbmCursor *cursor, List *inputs,
                           const GbmJoinedScan *join, ExprContext *econtext)
{
	GbmPendingCounter *counter = palloc(sizeof(GbmPendingCounter));

	*counter = (GbmPendingCounter){.groups = groups,
	                               .cursor = cursor,
	                               .inputs = inputs,
	                               .econtext = econtext,
	                               .context = CurrentMemoryContext,
	                               .sieve = join != NULL ? join->sieve : NULL,
	                               .sieve_column = join != NULL ? join->sieve_column : 0,
	                               .needs_heap = join != NULL};
	return counter;
}

/* Gives each mentioned index column an attribute of the slot, of the type expected there. */
static Node *
refer_to_stored(Node *node, void *argument)
{
	GbmPendingCounter *counter = argument;
	GbmColumnRef ref = GBM_BEFORE_FIRST_COLUMN;

	if (node == NULL)
		return NULL;
	if (gbm_strip_relabels(node) == node &&
	    gbm_scope_next_column(counter->cursor->reader->scope, node, &ref))
	{
		int place = 0;

		while (place < list_length(counter->columns) &&
		       !equal(list_nth(counter->stored_exprs, place), node))
			place++;
		if (place == list_length(counter->columns))
		{
			counter->columns = lappend_int(counter->columns, ref.column);
			counter->stored_exprs = lappend(counter->stored_exprs, node);
		}
		return (Node *) makeVar(INDEX_VAR, (AttrNumber) (place + 1), exprType(node),
		                        exprTypmod(node), exprCollation(node), 0);
	}
	counter->needs_heap |= IsA(node, Var) || IsA(node, SubPlan);
	return expression_tree_mutator(node, refer_to_stored, counter);
}

static void
prepare_projection(GbmPendingCounter *counter)
{
	MemoryContext caller = MemoryContextSwitchTo(counter->context);
	List *inputs = (List *) refer_to_stored((Node *) counter->inputs, counter);

	if (!counter->needs_heap)
	{
		TupleDesc stored = ExecTypeFromExprList(counter->stored_exprs);
		TupleTableSlot *result = MakeSingleTupleTableSlot(ExecTypeFromTL(inputs), &TTSOpsVirtual);

		counter->stored = MakeSingleTupleTableSlot(stored, &TTSOpsVirtual);
		counter->projection =
			ExecBuildProjectionInfo(inputs, counter->econtext, result, NULL, stored);
	}
	counter->is_prepared = true;
	MemoryContextSwitchTo(caller);
}

static void
add_row(GbmPendingCounter *counter, const GbmPendingRow *row)
{
	TupleTableSlot *stored = ExecClearTuple(counter->stored);
	ListCell *cell;

	foreach (cell, counter->columns)
	{
		stored->tts_values[foreach_current_index(cell)] = row->values[lfirst_int(cell)];
		stored->tts_isnull[foreach_current_index(cell)] = row->isnull[lfirst_int(cell)];
	}
	counter->econtext->ecxt_scantuple = ExecStoreVirtualTuple(stored);
	gbm_groups_add_row(counter->groups, ExecProject(counter->projection));
}

static void
add_decided_rows(GbmPendingCounter *counter, GbmVisibility *visibility)
{
	GbmReader *reader = counter->cursor->reader;
	TupleTableSlot *scan_tuple = counter->econtext->ecxt_scantuple;
	GbmPendingRow row = {.index = 0};
	StringInfoData undecided;
	uint64 place = 0;
	uint64 nrows = 0;
	GbmTid tid;

	initStringInfo(&undecided);

	MemoryContext caller = MemoryContextSwitchTo(counter->econtext->ecxt_per_tuple_memory);

	for (; gbm_view_next_pending(reader->views[0], &place, &tid, row.values, row.isnull); nrows++)
	{
		GbmAnswer answer = gbm_visibility_answers_for(visibility, GBM_TID_BLOCK(tid))
		                       ? gbm_pending_row_judge(counter->cursor->selection.filter, &row)
		                       : GBM_NO;

		if (answer == GBM_MAYBE)
			appendBinaryStringInfoNT(&undecided, (const char *) &tid, sizeof(tid));
		else if (answer == GBM_YES && gbm_visibility_sees(visibility, tid))
			add_row(counter, &row);
		ResetExprContext(counter->econtext);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	counter->econtext->ecxt_scantuple = scan_tuple;
	reader->counts->npending_rows = Max(reader->counts->npending_rows, nrows);

	GbmTid *tids = (GbmTid *) undecided.data;

	gbm_visibility_leave_rows(visibility, tids, gbm_sort_tids(tids, undecided.len / sizeof(GbmTid)),
	                          false);
}

/* Leaves to the heap only the rows whose stored key has a match in the sieve. */
static void
leave_sifted_rows(GbmPendingCounter *counter, GbmVisibility *visibility)
{
	GbmReader *reader = counter->cursor->reader;
	int column = counter->sieve_column;
	GbmPendingRow row = {.index = 0};
	StringInfoData tids;
	StringInfoData keys;
	uint64 place = 0;
	uint64 nrows = 0;
	GbmTid tid;

	initStringInfo(&tids);
	initStringInfo(&keys);

	MemoryContext caller = MemoryContextSwitchTo(counter->econtext->ecxt_per_tuple_memory);

	for (; gbm_view_next_pending(reader->views[0], &place, &tid, row.values, row.isnull); nrows++)
	{
		if (!row.isnull[column] && gbm_visibility_answers_for(visibility, GBM_TID_BLOCK(tid)) &&
		    gbm_pending_row_judge(counter->cursor->selection.filter, &row) != GBM_NO)
		{
			appendBinaryStringInfoNT(&tids, (const char *) &tid, sizeof(tid));
			appendBinaryStringInfoNT(&keys, (const char *) &row.values[column], sizeof(Datum));
		}
		ResetExprContext(counter->econtext);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	reader->counts->npending_rows = Max(reader->counts->npending_rows, nrows);

	GbmTid *kept = (GbmTid *) tids.data;
	uint32 nkept =
		gbm_dimension_sift(counter->sieve, kept, (Datum *) keys.data, tids.len / sizeof(GbmTid));

	gbm_visibility_leave_rows(visibility, kept, gbm_sort_tids(kept, nkept), false);
}

void
gbm_pending_counter_absorb(GbmPendingCounter *counter, GbmVisibility *visibility)
{
	GbmCursor *cursor = counter->cursor;
	GbmReader *reader = cursor->reader;

	/* With several indexes, no pending list has all of a row's values. */
	bool has_several = reader->scope->nindexes > 1;

	if (!has_several && reader->views[0]->pending_bytes == 0)
		return;
	if (!has_several && counter->sieve != NULL)
	{
		leave_sifted_rows(counter, visibility);
		return;
	}
	if (!has_several && !counter->is_prepared)
		prepare_projection(counter);
	if (counter->projection != NULL)
	{
		add_decided_rows(counter, visibility);
		return;
	}
	gbm_candidates_update(&cursor->candidates, reader, cursor->selection.filter, cursor->context);
	gbm_visibility_leave_rows(visibility, cursor->candidates.tids, cursor->candidates.count,
	                          has_several);
}
