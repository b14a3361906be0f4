/*
 * stage.c
 *	  Probes a dimension's rows, after fetching or sorting for it if they are not all in memory.
 *
 * If the dimension is only in its index, the stage holds back a batch of rows, and fetches just the
 * rows with their keys, unless it has those already.  If the dimension has spilled, the stage sorts
 * its input by hash.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "join/stage.h"

#define MIN_BATCH_ROWS 64

/* Running a dimension's scan at all takes as long as holding back this many rows. */
#define ROWS_PER_FETCH 32

struct GbmStage
{
	GbmDimension *dimension;
	GbmStage *previous;
	int first_column;
	ExprState *key;
	ExprContext *econtext;
	TupleTableSlot *row;
	TupleTableSlot *written; /* a row that is held back: its hash, and its columns so far */
	TupleTableSlot *held;

	/* Of the current pass over a plan's rows */
	bool has_held_back;
	bool input_has_ended;
	Tuplestorestate *batch;
	Tuplesortstate *sort;

	/* Of the current row */
	Datum key_value;
	bool key_is_null;
	uint32 hash;
	const GbmRowTable *table;
	uint32 match; /* the latest, if there may be more; else GBM_NO_ROW */
};

GbmStage *
gbm_stage_create(GbmDimension *dimension, GbmStage *previous, int first_column, ExprState *key,
                 TupleTableSlot *row, EState *estate)
{
	GbmStage *stage = palloc(sizeof(GbmStage));
	TupleDesc held = gbm_hashed_descriptor(row->tts_tupleDescriptor, first_column);

	*stage = (GbmStage){.dimension = dimension,
	                    .previous = previous,
	                    .first_column = first_column,
	                    .key = key,
	                    .econtext = CreateExprContext(estate),
	                    .row = row,
	                    .written = ExecInitExtraTupleSlot(estate, held, &TTSOpsVirtual),
	                    .held = ExecInitExtraTupleSlot(estate, held, &TTSOpsMinimalTuple),
	                    .match = GBM_NO_ROW};
	stage->econtext->ecxt_scantuple = row;
	memset(row->tts_isnull, true, row->tts_tupleDescriptor->natts);
	return stage;
}

static void
copy_columns(TupleTableSlot *to, int to_first, const TupleTableSlot *from, int first, int count)
{
	memcpy(&to->tts_values[to_first], &from->tts_values[first], count * sizeof(Datum));
	memcpy(&to->tts_isnull[to_first], &from->tts_isnull[first], count * sizeof(bool));
}

/* Makes the slot's columns, from the first one on, the current row.  False if the slot is empty. */
static bool
take_row(GbmStage *stage, TupleTableSlot *input, int first)
{
	GbmJoinKey *key = &stage->dimension->shape.key;

	CHECK_FOR_INTERRUPTS();
	if (TupIsNull(input))
		return false;
	slot_getallattrs(input);
	copy_columns(ExecClearTuple(stage->row), 0, input, first, stage->first_column);
	ExecStoreVirtualTuple(stage->row);
	ResetExprContext(stage->econtext);

	MemoryContext caller = MemoryContextSwitchTo(stage->econtext->ecxt_per_tuple_memory);

	stage->key_value = ExecEvalExpr(stage->key, stage->econtext, &stage->key_is_null);
	stage->hash = 0;
	if (!stage->key_is_null)
	{
		stage->key_value = gbm_join_key_normalise(key, GBM_SIDE_FACT, stage->key_value);
		stage->hash = gbm_join_key_hash(key, GBM_SIDE_FACT, stage->key_value);
	}
	MemoryContextSwitchTo(caller);
	return true;
}

static TupleTableSlot *
row_to_hold(GbmStage *stage)
{
	TupleTableSlot *written = ExecClearTuple(stage->written);

	written->tts_values[0] = UInt32GetDatum(stage->hash);
	written->tts_isnull[0] = false;
	copy_columns(written, 1, stage->row, 0, stage->first_column);
	return ExecStoreVirtualTuple(written);
}

static bool
take_from_input(GbmStage *stage, PlanState *facts)
{
	if (!stage->input_has_ended)
		stage->input_has_ended = !take_row(
			stage, stage->previous ? gbm_stage_next(stage->previous, facts) : ExecProcNode(facts),
			0);
	return !stage->input_has_ended;
}

static bool
take_unsorted(GbmStage *stage, PlanState *facts)
{
	if (stage->batch != NULL && tuplestore_gettupleslot(stage->batch, true, false, stage->held))
		return take_row(stage, stage->held, 1);
	return take_from_input(stage, facts);
}

/*
 * Holds back a batch from the current row on, and has the dimension fetch its rows: all of them,
 * once the batches have cost as much as that.
 */
static void
fetch_for_batch(GbmStage *stage, PlanState *facts)
{
	GbmDimension *dimension = stage->dimension;
	double max_rows =
		Max(MIN_BATCH_ROWS, (double) dimension->report.npassed * GBM_ROWS_PER_FETCHED_ROW);
	Size max_bytes = Min(gbm_lookup_memory_limit() / 2, dimension->max_keys * sizeof(GbmMapEntry));
	StringInfoData keys;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	initStringInfo(&keys);
	MemoryContextSwitchTo(caller);
	stage->batch = tuplestore_begin_heap(false, false, work_mem);
	dimension->nbatched += ROWS_PER_FETCH;
	do
	{
		GbmMapEntry key = {(uint64) DatumGetInt64(stage->key_value), GBM_NULL_CODE};

		tuplestore_puttupleslot(stage->batch, row_to_hold(stage));
		if (!stage->key_is_null)
			appendBinaryStringInfoNT(&keys, (const char *) &key, sizeof(key));
	} while (++dimension->nbatched < max_rows && (Size) keys.len < max_bytes &&
	         take_from_input(stage, facts));

	MemoryContextSwitchTo(scratch);
	gbm_dimension_fetch(dimension, !stage->input_has_ended
	                                   ? NULL
	                                   : gbm_key_set_create((GbmMapEntry *) keys.data,
	                                                        keys.len / sizeof(GbmMapEntry),
	                                                        dimension->max_keys));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Holds back the current row and those after it, until the dimension can answer for them. */
static void
hold_back(GbmStage *stage, PlanState *facts)
{
	stage->has_held_back = true;
	if (!stage->dimension->is_whole)
		fetch_for_batch(stage, facts);
	if (stage->dimension->spill == NULL)
		return;
	stage->sort = gbm_sort_by_hash(stage->held->tts_tupleDescriptor, TUPLESORT_NONE);
	if (stage->batch == NULL)
		tuplesort_puttupleslot(stage->sort, row_to_hold(stage));
	while (take_unsorted(stage, facts))
		tuplesort_puttupleslot(stage->sort, row_to_hold(stage));
	tuplesort_performsort(stage->sort);
	gbm_spill_rewind(stage->dimension->spill);
}

/* A dimension that is read from its index has one row for a key, so any fetch's will do. */
static bool
can_answer(const GbmStage *stage)
{
	const GbmRowTable *table = stage->dimension->table;

	return table != NULL && (stage->dimension->is_whole || stage->key_is_null ||
	                         gbm_row_table_find(table, GBM_SIDE_FACT, stage->key_value, stage->hash,
	                                            GBM_NO_ROW) != GBM_NO_ROW);
}

static bool
take_next(GbmStage *stage, PlanState *facts)
{
	if (!stage->has_held_back)
	{
		if (!take_from_input(stage, facts))
			return false;
		if (can_answer(stage))
			return true;
		hold_back(stage, facts);
	}
	if (stage->sort == NULL)
		return take_unsorted(stage, facts);
	return tuplesort_gettupleslot(stage->sort, true, false, stage->held, NULL) &&
	       take_row(stage, stage->held, 1);
}

static void
end_pass(GbmStage *stage)
{
	ExecClearTuple(stage->held);
	if (stage->batch != NULL)
		tuplestore_end(stage->batch);
	if (stage->sort != NULL)
		tuplesort_end(stage->sort);
	stage->batch = NULL;
	stage->sort = NULL;
	stage->has_held_back = stage->input_has_ended = false;
	stage->match = GBM_NO_ROW;
}

/* Moves on to the current row's next match, and fills in its columns.  False if there is none. */
static bool
find_match(GbmStage *stage)
{
	MemoryContext caller = MemoryContextSwitchTo(stage->econtext->ecxt_per_tuple_memory);
	const GbmRowTable *table = stage->table;
	uint32 match =
		gbm_row_table_find(table, GBM_SIDE_FACT, stage->key_value, stage->hash, stage->match);

	MemoryContextSwitchTo(caller);
	stage->match = table->has_repeats ? match : GBM_NO_ROW;
	if (match != GBM_NO_ROW)
		gbm_classes_get(table->classes, table->rows[match].class_number,
		                &stage->row->tts_values[stage->first_column],
		                &stage->row->tts_isnull[stage->first_column]);
	return match != GBM_NO_ROW;
}

/* Does the join keep a new row? */
static bool
keeps_row(GbmStage *stage)
{
	const GbmDimension *dimension = stage->dimension;

	if (!stage->key_is_null)
	{
		stage->table =
			dimension->spill ? gbm_spill_reach(dimension->spill, stage->hash) : dimension->table;
		if (find_match(stage))
			return dimension->type != JOIN_ANTI;
	}
	memset(&stage->row->tts_isnull[stage->first_column], true, dimension->shape.ncolumns);
	return gbm_dimension_keeps_unmatched(dimension, stage->key_is_null);
}

TupleTableSlot *
gbm_stage_next(GbmStage *stage, PlanState *facts)
{
	CHECK_FOR_INTERRUPTS();
	if (stage->match != GBM_NO_ROW && find_match(stage))
		return stage->row;
	while (take_next(stage, facts))
	{
		if (keeps_row(stage))
			return stage->row;
	}
	end_pass(stage);
	return NULL;
}

void
gbm_stage_reset(GbmStage *stage)
{
	for (; stage != NULL; stage = stage->previous)
		end_pass(stage);
}
