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
	List *sieves; /* as in GbmJoinedScan */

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
	                               .sieves = join != NULL ? join->sieves : NIL,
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
	const GbmFilter *filter = counter->cursor->selection.filter;
	GbmPendingScan scan;
	StringInfoData undecided;

	initStringInfo(&undecided);
	gbm_pending_scan_begin(&scan, reader, 0, filter);

	MemoryContext caller = MemoryContextSwitchTo(counter->econtext->ecxt_per_tuple_memory);

	while (gbm_pending_scan_next(&scan))
	{
		GbmTid tid = scan.tid;
		GbmAnswer answer = gbm_visibility_answers_for(visibility, GBM_TID_BLOCK(tid))
		                       ? gbm_pending_row_judge(filter, &scan.row)
		                       : GBM_NO;

		if (answer == GBM_MAYBE)
			appendBinaryStringInfoNT(&undecided, (const char *) &tid, sizeof(tid));
		else if (answer == GBM_YES && gbm_visibility_sees(visibility, tid))
			add_row(counter, &scan.row);
		ResetExprContext(counter->econtext);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	counter->econtext->ecxt_scantuple = scan_tuple;
	reader->counts->npending_rows = Max(reader->counts->npending_rows, scan.nrows);

	GbmTid *tids = (GbmTid *) undecided.data;

	gbm_visibility_leave_rows(visibility, tids, gbm_sort_tids(tids, undecided.len / sizeof(GbmTid)),
	                          false);
}

/* Lists the rows that may pass the filter, with their keys in this column. */
static GbmSiftedRow *
list_rows(GbmPendingCounter *counter, GbmVisibility *visibility, int column, uint32 *count)
{
	GbmReader *reader = counter->cursor->reader;
	const GbmFilter *filter = counter->cursor->selection.filter;
	const GbmView *view = reader->views[0];
	const GbmPendingColumns columns = view->columns;
	GbmPendingScan scan;
	uint32 nlisted = 0;

	gbm_pending_scan_begin(&scan, reader, 0, filter);

	uint64 max_rows = scan.nkept + gbm_view_count_rest(view);
	GbmSiftedRow *rows = palloc_extended(max_rows * sizeof(GbmSiftedRow), MCXT_ALLOC_HUGE);
	MemoryContext caller = MemoryContextSwitchTo(counter->econtext->ecxt_per_tuple_memory);

	while (scan.is_thorough && scan.next_kept < scan.nkept)
	{
		uint32 row = scan.kept[scan.next_kept++];

		if (!gbm_pending_columns_is_null(&columns, row, column) &&
		    gbm_visibility_answers_for(visibility, GBM_TID_BLOCK(columns.tids[row])))
			rows[nlisted++] = (GbmSiftedRow){gbm_pending_columns_value(&columns, row, column), row};
	}
	while (gbm_pending_scan_next(&scan))
	{
		if (!scan.row.isnull[column] &&
		    gbm_visibility_answers_for(visibility, GBM_TID_BLOCK(scan.tid)) &&
		    gbm_pending_row_judge(filter, &scan.row) != GBM_NO)
			rows[nlisted++] = (GbmSiftedRow){scan.row.values[column], scan.place};
		ResetExprContext(counter->econtext);
	}
	MemoryContextSwitchTo(caller);
	reader->counts->npending_rows = Max(reader->counts->npending_rows, scan.nrows);
	*count = nlisted;
	return rows;
}

static GbmTid
read_again(const GbmPendingCounter *counter, uint64 place, GbmPendingRow *row)
{
	GbmTid tid;

	gbm_view_next_pending(counter->cursor->reader->views[0], &place, &tid, row->values,
	                      row->isnull);
	return tid;
}

/* Gives the rows their keys in another column.  Returns how many have one. */
static uint32
change_keys(const GbmPendingCounter *counter, GbmSiftedRow *rows, uint32 count, int column)
{
	const GbmPendingColumns *columns = &counter->cursor->reader->views[0]->columns;
	GbmPendingRow row;
	uint32 nkept = 0;

	for (uint32 i = 0; i < count; i++)
	{
		if (rows[i].place < columns->nrows)
		{
			row.values[column] = gbm_pending_columns_value(columns, rows[i].place, column);
			row.isnull[column] = gbm_pending_columns_is_null(columns, rows[i].place, column);
		}
		else
			read_again(counter, rows[i].place, &row);
		if (!row.isnull[column])
			rows[nkept++] = (GbmSiftedRow){row.values[column], rows[i].place};
	}
	return nkept;
}

/* Leaves to the heap only the rows whose stored keys have a match in every sieve. */
static void
leave_sifted_rows(GbmPendingCounter *counter, GbmVisibility *visibility)
{
	const GbmSieve *first = linitial(counter->sieves);
	uint32 count;
	GbmSiftedRow *rows = list_rows(counter, visibility, first->column, &count);
	GbmPendingRow row;
	ListCell *cell;

	foreach (cell, counter->sieves)
	{
		const GbmSieve *sieve = lfirst(cell);

		if (sieve != first)
			count = change_keys(counter, rows, count, sieve->column);
		count = gbm_dimension_sift(sieve->dimension, rows, count);
	}

	GbmTid *tids = palloc(count * sizeof(GbmTid));

	for (uint32 i = 0; i < count; i++)
		tids[i] = read_again(counter, rows[i].place, &row);
	gbm_visibility_leave_rows(visibility, tids, gbm_sort_tids(tids, count), false);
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
	if (!has_several && counter->sieves != NIL)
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
