/*
 * builder.c
 *	  Spools rows by column, divides them into pieces and segments, and feeds the segment writer.
 *
 * Only the rows of one piece are ever sorted.  So a row that belongs before the end of an earlier
 * piece starts a new segment.  A heap scan gives a block's rows out of order where it has HOT
 * chains, so a piece that is nearly full ends with its block.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "segment/build/builder.h"
#include "segment/build/segment_writer.h"
#include "segment/image.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#define NEARLY_ALL(amount) ((amount) - (amount) / 16)

struct GbmBuilder
{
	GbmRowSource source;
	GbmCutCallback on_cut;
	void *argument;
	MemoryContext result_context;
	MemoryContext context;
	MemoryContext row_context;
	List *segments;
	GbmSpool *spool;

	/* The segment so far, and its last piece, which source does not yet count. */
	uint32 nrows;
	uint32 piece_rows;
	uint64 piece_cost;  /* of the dearest column that is not of plain keys */
	uint64 image_bytes; /* of the column that has most */
	bool is_out_of_order[GBM_MAX_PLANNED_PIECES];
	GbmTid greatest_tid;
	GbmTid greatest_earlier_tid; /* in the pieces before */

	GbmPacker tids;
	GbmPacks piece_tids[GBM_MAX_PLANNED_PIECES];
	int ncolumns;
	GbmSpooledColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

GbmRowBatch *
gbm_row_batch_create(Relation index)
{
	return palloc0(offsetof(GbmRowBatch, columns) +
	               IndexRelationGetNumberOfKeyAttributes(index) * sizeof(GbmColumnBatch));
}

static void
read_tids(GbmRowSource *source, int piece, GbmTid *tids)
{
	gbm_unpack(&((GbmBuilder *) source)->piece_tids[piece], NULL, tids, 0);
}

static void
read_column(GbmRowSource *source, int piece, int column, GbmEntries *entries)
{
	gbm_spooled_column_read(&((GbmBuilder *) source)->columns[column], piece, entries);
}

static const GbmPacks *
find_packs(GbmRowSource *source, int piece, int column)
{
	GbmBuilder *builder = (GbmBuilder *) source;

	if (builder->is_out_of_order[piece])
		return NULL;
	if (column == GBM_TID_COLUMN)
		return &builder->piece_tids[piece];
	return gbm_is_plain_key(&source->types[column])
	           ? &builder->columns[column].pieces[piece].entries
	           : NULL;
}

static void
begin_segment(GbmBuilder *builder)
{
	gbm_spool_reset(builder->spool);
	gbm_packer_begin(&builder->tids, gbm_stream_create(builder->spool));
	for (int column = 0; column < builder->ncolumns; column++)
		gbm_spooled_column_begin(&builder->columns[column], &builder->source.types[column],
		                         builder->spool);
	builder->source.npieces = 0;
	builder->nrows = 0;
	builder->image_bytes = 0;
	memset(builder->is_out_of_order, false, sizeof(builder->is_out_of_order));
	builder->greatest_tid = 0;
	builder->greatest_earlier_tid = 0;
}

GbmBuilder *
gbm_builder_begin(Relation index, size_t memory_bytes, GbmFallback fallback, GbmCutCallback on_cut,
                  void *argument)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap builder", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	GbmBuilder *builder =
		palloc0(offsetof(GbmBuilder, columns) + ncolumns * sizeof(GbmSpooledColumn));
	GbmKeyType *types = gbm_key_types(index);
	int nstreams = 1;

	builder->source = (GbmRowSource){
		.index = index,
		.types = types,
		.budget = gbm_budget(index, types, memory_bytes),
		.fallback = fallback,
		.read_tids = read_tids,
		.read_column = read_column,
		.find_packs = find_packs,
	};
	builder->on_cut = on_cut;
	builder->argument = argument;
	builder->result_context = caller;
	builder->context = context;
	builder->row_context = AllocSetContextCreate(context, "gpubitmap row", ALLOCSET_DEFAULT_SIZES);
	builder->ncolumns = ncolumns;
	for (int column = 0; column < ncolumns; column++)
		nstreams += gbm_spooled_column_streams(&types[column]);
	builder->spool = gbm_spool_create(nstreams, builder->source.budget.spool_bytes);
	begin_segment(builder);
	MemoryContextSwitchTo(caller);
	return builder;
}

static void
end_piece(GbmBuilder *builder)
{
	if (builder->piece_rows == 0)
		return;

	int piece = builder->source.npieces++;

	builder->piece_tids[piece] = gbm_packer_finish(&builder->tids);
	for (int column = 0; column < builder->ncolumns; column++)
		gbm_spooled_column_end_piece(&builder->columns[column], piece, builder->piece_rows);
	builder->source.piece_rows[piece] = builder->piece_rows;
	builder->piece_rows = 0;
	builder->piece_cost = 0;
	builder->greatest_earlier_tid = builder->greatest_tid;
}

void
gbm_builder_cut(GbmBuilder *builder)
{
	if (builder->nrows == 0)
		return;

	MemoryContext caller = MemoryContextSwitchTo(builder->result_context);

	if (builder->on_cut)
		builder->on_cut(builder->argument, false);
	end_piece(builder);
	builder->segments = lappend(builder->segments, gbm_segment_write(&builder->source));
	begin_segment(builder);
	if (builder->on_cut)
		builder->on_cut(builder->argument, true);
	MemoryContextSwitchTo(caller);
}

static bool
is_last_piece(const GbmBuilder *builder)
{
	return builder->source.npieces + 1 == builder->source.budget.max_pieces;
}

static bool
should_end_with_block(const GbmBuilder *builder)
{
	const GbmBudget *budget = &builder->source.budget;
	bool can_hold_the_rest =
		budget->max_rows - builder->nrows <= budget->piece_rows - builder->piece_rows;

	return !is_last_piece(builder) &&
	       (builder->piece_cost >= NEARLY_ALL(budget->piece_bytes) ||
	        (builder->piece_rows >= NEARLY_ALL(budget->piece_rows) && !can_hold_the_rest));
}

static inline void
before_row(GbmBuilder *builder, GbmTid tid)
{
	if (GBM_TID_BLOCK(tid) > GBM_TID_BLOCK(builder->greatest_tid) && should_end_with_block(builder))
		end_piece(builder);
	else if (tid <= builder->greatest_earlier_tid)
		gbm_builder_cut(builder);
}

static inline void
after_rows(GbmBuilder *builder, uint32 count)
{
	const GbmBudget *budget = &builder->source.budget;

	builder->nrows += count;
	builder->piece_rows += count;

	bool piece_is_full =
		builder->piece_rows >= budget->piece_rows || builder->piece_cost >= budget->piece_bytes;

	if (builder->nrows >= budget->max_rows || builder->image_bytes >= GBM_MAX_COLUMN_BYTES ||
	    (piece_is_full && is_last_piece(builder)))
		gbm_builder_cut(builder);
	else if (piece_is_full)
		end_piece(builder);
}

static inline void
add_tids(GbmBuilder *builder, const GbmTid *tids, uint32 count)
{
	GbmTid greatest = builder->greatest_tid;
	bool is_out_of_order = false;

	for (uint32 i = 0; i < count; i++)
	{
		is_out_of_order |= tids[i] <= greatest;
		greatest = Max(greatest, tids[i]);
	}
	builder->is_out_of_order[builder->source.npieces] |= is_out_of_order;
	builder->greatest_tid = greatest;
	gbm_pack_many(&builder->tids, NULL, tids, count);
}

static void
note_size(GbmBuilder *builder, const GbmSpooledColumn *column)
{
	GbmColumnSize size = column->size;
	uint64 cost = gbm_column_cost(column->type, size.nentries, size.image_bytes);
	uint64 image_bytes = column->pieces[builder->source.npieces].images_offset + size.image_bytes;

	builder->piece_cost = Max(builder->piece_cost, cost);
	builder->image_bytes = Max(builder->image_bytes, image_bytes);
}

static void
add_sized_value(GbmBuilder *builder, int number, Datum value, bool isnull)
{
	GbmSpooledColumn *column = &builder->columns[number];
	MemoryContext caller = MemoryContextSwitchTo(builder->row_context);

	if (!isnull && (column->type->is_array || column->type->typlen < 0))
		value = gbm_value_detoast(builder->source.index, number, value);
	gbm_spooled_column_add_sized(column, builder->piece_rows, value, isnull);
	note_size(builder, column);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(builder->row_context);
}

void
gbm_builder_add(GbmBuilder *builder, GbmTid tid, const Datum *values, const bool *isnull)
{
	before_row(builder, tid);
	add_tids(builder, &tid, 1);
	for (int column = 0; column < builder->ncolumns; column++)
	{
		if (gbm_is_plain_key(&builder->source.types[column]))
			gbm_spooled_column_add_key(&builder->columns[column], values[column], isnull[column]);
		else
			add_sized_value(builder, column, values[column], isnull[column]);
	}
	after_rows(builder, 1);
}

static bool
fits_whole(const GbmBuilder *builder, const GbmRowBatch *batch)
{
	const GbmBudget *budget = &builder->source.budget;

	if (builder->piece_rows + batch->count > budget->piece_rows ||
	    builder->nrows + batch->count > budget->max_rows)
		return false;
	for (uint32 i = 0; builder->source.npieces > 0 && i < batch->count; i++)
		if (batch->tids[i] <= builder->greatest_earlier_tid)
			return false;
	for (int column = 0; column < builder->ncolumns; column++)
	{
		const GbmKeyType *type = &builder->source.types[column];
		GbmColumnSize size = builder->columns[column].size;

		if (!gbm_is_plain_key(type) &&
		    (!gbm_batch_measure(type, &batch->columns[column], batch->count, &size) ||
		     gbm_column_cost(type, size.nentries, size.image_bytes) >= budget->piece_bytes))
			return false;
	}
	return true;
}

static void
add_one_by_one(GbmBuilder *builder, const GbmRowBatch *batch)
{
	Datum values[INDEX_MAX_KEYS] = {0};
	bool isnull[INDEX_MAX_KEYS] = {0};

	for (uint32 i = 0; i < batch->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		for (int column = 0; column < builder->ncolumns; column++)
		{
			values[column] = batch->columns[column].values[i];
			isnull[column] = batch->columns[column].isnull[i];
		}
		gbm_builder_add(builder, batch->tids[i], values, isnull);
	}
}

void
gbm_builder_add_batch(GbmBuilder *builder, const GbmRowBatch *batch)
{
	if (batch->count == 0)
		return;
	before_row(builder, batch->tids[0]);
	if (!fits_whole(builder, batch))
	{
		add_one_by_one(builder, batch);
		return;
	}

	add_tids(builder, batch->tids, batch->count);
	for (int number = 0; number < builder->ncolumns; number++)
	{
		GbmSpooledColumn *column = &builder->columns[number];

		gbm_spooled_column_add_batch(column, &batch->columns[number], batch->count);
		if (!gbm_is_plain_key(column->type))
			note_size(builder, column);
	}
	after_rows(builder, batch->count);
}

List *
gbm_builder_finish(GbmBuilder *builder)
{
	gbm_builder_cut(builder);

	List *segments = builder->segments;

	gbm_spool_close(builder->spool);
	MemoryContextDelete(builder->context);
	return segments;
}
