/*
 * index_only.c
 *	  Fills a scan's slot from a row cursor.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "storage/bufmgr.h"
#include "tcop/pquery.h"
#include "utils/rel.h"

#include "compat.h"
#include "scan/index_only.h"

/* The second slot has this flag, and then an attribute for each of the driver's columns. */
#define IS_DECODED_ATTRIBUTE 1
#define ATTRIBUTE_OF_COLUMN(column) ((AttrNumber) ((column) + 2))

struct GbmIndexOnly
{
	ScanState *state;
	const GbmScope *scope;
	List *pushed;
	GbmWantedColumns wanted;
	ExprState *recheck;     /* made on first use */
	TupleTableSlot *stored; /* the second slot; NULL if no indexed expression is read */
	bool is_decoded;        /* the latest row */

	/* Where the value of each of the driver's columns goes */
	Datum *values[INDEX_MAX_KEYS];
	bool *isnull[INDEX_MAX_KEYS];
};

/* Turns an indexed expression into CASE WHEN is_decoded THEN stored_value ELSE expression END. */
static Node *
prefer_stored(Node *node, void *scope)
{
	if (node == NULL)
		return NULL;

	int column = IsA(node, Var) ? -1 : gbm_returning_column(scope, node);

	if (column < 0)
		return expression_tree_mutator(node, prefer_stored, scope);

	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = (Expr *) makeVar(INNER_VAR, IS_DECODED_ATTRIBUTE, BOOLOID, -1, InvalidOid, 0);
	when->result = (Expr *) makeVar(INNER_VAR, ATTRIBUTE_OF_COLUMN(column), exprType(node),
	                                exprTypmod(node), exprCollation(node), 0);
	choice->casetype = exprType(node);
	choice->casecollid = exprCollation(node);
	choice->args = list_make1(when);
	choice->defresult = (Expr *) node;
	return (Node *) choice;
}

static List *
with_stored(const GbmIndexOnly *only, List *exprs)
{
	return (List *) prefer_stored((Node *) exprs, (void *) only->scope);
}

/* The executor has prepared the filter and the projection already, so this does it again. */
static void
prepare_stored(GbmIndexOnly *only)
{
	PlanState *state = &only->state->ps;
	const GbmIndex *driver = only->scope->indexes[0];
	List *attributes = list_make1(makeBoolConst(false, false));

	for (int i = 0; i < driver->ncolumns; i++)
		attributes = lappend(attributes,
		                     IsA(driver->exprs[i], Var) ? linitial(attributes) : driver->exprs[i]);
	only->stored =
		ExecInitExtraTupleSlot(state->state, ExecTypeFromExprList(attributes), &TTSOpsVirtual);
	ExecStoreAllNullTuple(only->stored);
	only->stored->tts_isnull[IS_DECODED_ATTRIBUTE - 1] = false;
	state->ps_ExprContext->ecxt_innertuple = only->stored;

	state->subPlan = NIL;
	if (state->ps_ProjInfo != NULL)
		state->ps_ProjInfo = ExecBuildProjectionInfo(
			with_stored(only, state->plan->targetlist), state->ps_ExprContext,
			state->ps_ResultTupleSlot, state, only->state->ss_ScanTupleSlot->tts_tupleDescriptor);
	state->qual = ExecInitQual(with_stored(only, state->plan->qual), state);
}

static void
place_column(GbmIndexOnly *only, int column)
{
	const Node *expr = only->scope->indexes[0]->exprs[column];

	if (!IsA(expr, Var) && only->stored == NULL)
		prepare_stored(only);

	TupleTableSlot *slot = IsA(expr, Var) ? only->state->ss_ScanTupleSlot : only->stored;
	int attribute = IsA(expr, Var) ? ((const Var *) expr)->varattno : ATTRIBUTE_OF_COLUMN(column);

	only->values[column] = &slot->tts_values[attribute - 1];
	only->isnull[column] = &slot->tts_isnull[attribute - 1];
}

GbmIndexOnly *
gbm_index_only_create(ScanState *state, const GbmScope *scope, List *pushed)
{
	const Plan *plan = state->ps.plan;
	GbmWantedColumns wanted;

	if (!gbm_driver_covers(scope, (Node *) list_make2(plan->targetlist, plan->qual),
	                       &wanted.always))
		return NULL;
	wanted.can_recheck = gbm_driver_covers(scope, (Node *) pushed, &wanted.for_recheck);

	GbmIndexOnly *only = palloc(sizeof(GbmIndexOnly));
	GbmColumnSet columns = wanted.always | (wanted.can_recheck ? wanted.for_recheck : 0);

	*only = (GbmIndexOnly){.state = state, .scope = scope, .pushed = pushed, .wanted = wanted};
	for (; columns != 0; columns &= columns - 1)
		place_column(only, pg_rightmost_one_pos32(columns));
	return only;
}

GbmRowCursor *
gbm_index_only_open(GbmIndexOnly *only, GbmCursor *cursor, double rows_per_block,
                    BlockNumber nblocks, bool start_small)
{
	Size row_bytes = gbm_decoded_row_bytes(only->wanted.always);

	return gbm_row_cursor_create(cursor, only->state->ss_currentRelation, only->wanted,
	                             gbm_pace_begin(row_bytes, rows_per_block, nblocks, start_small));
}

static void
set_decoded(GbmIndexOnly *only, bool is_decoded)
{
	only->is_decoded = is_decoded;
	if (only->stored != NULL)
		only->stored->tts_values[IS_DECODED_ATTRIBUTE - 1] = BoolGetDatum(is_decoded);
}

static bool
passes_recheck(GbmIndexOnly *only)
{
	PlanState *state = &only->state->ps;

	if (only->recheck == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(state->state->es_query_cxt);

		only->recheck = ExecInitQual(with_stored(only, only->pushed), state);
		MemoryContextSwitchTo(caller);
	}
	state->ps_ExprContext->ecxt_scantuple = only->state->ss_ScanTupleSlot;
	return ExecQualAndReset(only->recheck, state->ps_ExprContext);
}

bool
gbm_index_only_store(GbmIndexOnly *only, const GbmRowCursor *rows, uint32 row)
{
	TupleTableSlot *slot = ExecClearTuple(only->state->ss_ScanTupleSlot);
	Size first = row * rows->stride;

	if (!only->is_decoded)
	{
		memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));
		set_decoded(only, true);
	}
	for (int i = 0; i < rows->ncolumns; i++)
	{
		*only->values[rows->columns[i]] = rows->values[first + i];
		*only->isnull[rows->columns[i]] = rows->isnull[first + i];
	}
	ExecStoreVirtualTuple(slot);

	/* An INSERT that is handed this slot writes its own table and TID into it. */
	slot->tts_tableOid = RelationGetRelid(only->state->ss_currentRelation);
	ItemPointerSet(&slot->tts_tid, GBM_TID_BLOCK(rows->tids[row]), GBM_TID_OFFSET(rows->tids[row]));
	return !rows->need_recheck || passes_recheck(only);
}

void
gbm_index_only_leave(GbmIndexOnly *only)
{
	set_decoded(only, false);
}

static bool
is_cursor(const EState *estate)
{
	return ActivePortal != NULL && ActivePortal->name[0] != '\0' &&
	       ActivePortal->queryDesc != NULL && ActivePortal->queryDesc->estate == estate;
}

/* The index has the root of a HOT chain, which may be a redirection that no TID scan follows. */
void
gbm_index_only_pause(GbmIndexOnly *only, Snapshot snapshot)
{
	TupleTableSlot *slot = only->state->ss_ScanTupleSlot;
	Relation heap = only->state->ss_currentRelation;
	ItemPointerData tid = slot->tts_tid;
	HeapTupleData tuple;

	if (!only->is_decoded || TTS_EMPTY(slot) || !ItemPointerIsValid(&tid) ||
	    !is_cursor(only->state->ps.state))
		return;

	Buffer buffer = ReadBuffer(heap, ItemPointerGetBlockNumber(&tid));

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (heap_hot_search_buffer(&tid, heap, buffer, snapshot, &tuple, NULL, true))
		slot->tts_tid = tid;
	UnlockReleaseBuffer(buffer);
}
