/*
 * segment_writer.c
 *	  Orders a segment's rows by TID, and writes its row map and its columns into one bundle.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "segment/build/row_map_writer.h"
#include "segment/build/segment_writer.h"
#include "segment/column/writer.h"
#include "storage/page.h"
#include "utils/memutils.h"
#include "utils/rel.h"

typedef struct NumberedTid
{
	GbmTid tid;
	uint32 row;
} NumberedTid;

#define ST_SORT sort_tids
#define ST_ELEMENT_TYPE NumberedTid
#define ST_COMPARE(a, b) (((a)->tid > (b)->tid) - ((a)->tid < (b)->tid))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* The position that each row of a piece gets within it, if they did not come in order. */
typedef struct Order
{
	bool is_needed;
	uint64 offset; /* in the stream of positions */
} Order;

typedef struct SegmentWriter
{
	GbmPieces pieces;
	GbmRowSource *source;
	int column;
	MemoryContext context;

	Order orders[GBM_MAX_COLUMN_PIECES];
	uint32 *lone_positions; /* of a segment that is one piece */
	GbmSpool *spool;        /* for those of any other */
	GbmStream *positions;
} SegmentWriter;

static bool
tids_ascend(const GbmTid *tids, uint32 nrows)
{
	for (uint32 i = 1; i < nrows; i++)
		if (tids[i] <= tids[i - 1])
			return false;
	return true;
}

/* Sorts the TIDs, and records the position that each row gets. */
static void
order_rows(Relation index, GbmTid *tids, uint32 nrows, uint32 *positions)
{
	NumberedTid *numbered = palloc(nrows * sizeof(NumberedTid));

	for (uint32 row = 0; row < nrows; row++)
		numbered[row] = (NumberedTid){tids[row], row};
	sort_tids(numbered, nrows);
	for (uint32 position = 0; position < nrows; position++)
	{
		GbmTid tid = numbered[position].tid;

		if (position > 0 && tid == tids[position - 1])
			gbm_corrupted(index, "Heap tuple (%u,%u) is indexed twice.", GBM_TID_BLOCK(tid),
			              GBM_TID_OFFSET(tid));
		tids[position] = tid;
		positions[numbered[position].row] = position;
	}
	pfree(numbered);
}

static void
remember_order(SegmentWriter *writer, int piece, uint32 *positions, uint32 nrows)
{
	writer->orders[piece].is_needed = true;
	if (writer->pieces.count == 1)
	{
		writer->lone_positions = positions;
		return;
	}
	if (writer->positions == NULL)
		writer->positions = gbm_stream_create(writer->spool);
	writer->orders[piece].offset = gbm_stream_length(writer->positions);
	gbm_stream_write(writer->positions, positions, nrows * sizeof(uint32));
	pfree(positions);
}

static void
arrange(const SegmentWriter *writer, int piece, GbmEntries *entries)
{
	uint32 nrows = writer->source->piece_rows[piece];

	if (writer->pieces.count == 1 || !writer->orders[piece].is_needed)
	{
		gbm_entries_arrange(entries, nrows, writer->lone_positions);
		return;
	}

	uint32 *positions = palloc(nrows * sizeof(uint32));

	gbm_stream_read_at(writer->positions, writer->orders[piece].offset, positions,
	                   nrows * sizeof(uint32));
	gbm_entries_arrange(entries, nrows, positions);
	pfree(positions);
}

/* TIDs are sorted at their first reading, and later put in order as a column is. */
static void
read_tids(GbmPieces *pieces, int piece)
{
	SegmentWriter *writer = (SegmentWriter *) pieces;
	GbmRowSource *source = writer->source;
	const GbmKeyType numbers = {.kind = GBM_KEY_INTEGER};
	GbmEntries *entries = &pieces->entries;
	uint32 nrows = source->piece_rows[piece];

	gbm_entries_prepare(entries, &numbers, (GbmColumnSize){.nentries = nrows});
	entries->count = nrows;
	memset(entries->marks, GBM_MARK_VALUE, nrows);
	source->read_tids(source, piece, entries->slots);
	if (writer->orders[piece].is_needed)
		arrange(writer, piece, entries);
	else if (!tids_ascend(entries->slots, nrows))
	{
		uint32 *positions = MemoryContextAlloc(writer->context, nrows * sizeof(uint32));

		order_rows(source->index, entries->slots, nrows, positions);
		remember_order(writer, piece, positions, nrows);
	}
}

static void
read_column(GbmPieces *pieces, int piece)
{
	SegmentWriter *writer = (SegmentWriter *) pieces;

	writer->source->read_column(writer->source, piece, writer->column, &pieces->entries);
	arrange(writer, piece, &pieces->entries);
}

static void
begin_column(SegmentWriter *writer, int column)
{
	GbmRowSource *source = writer->source;

	gbm_pieces_reset(&writer->pieces);
	writer->column = column;
	writer->pieces.read = column == GBM_TID_COLUMN ? read_tids : read_column;
	for (int piece = 0; source->find_packs && piece < source->npieces; piece++)
	{
		const GbmPacks *packs = source->find_packs(source, piece, column);

		if (packs)
			gbm_pieces_adopt(&writer->pieces, piece, packs);
	}
}

static void
write_blobs(SegmentWriter *writer, GbmBundleWriter *bundle, GbmSegment *segment)
{
	GbmRowSource *source = writer->source;
	GbmPieces *pieces = &writer->pieces;
	GbmColumnWriter output = {{.index = source->index, .fallback = source->fallback}, bundle};

	begin_column(writer, GBM_TID_COLUMN);
	gbm_write_row_map(pieces, bundle, segment);
	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(source->index); column++)
	{
		MemoryContextReset(CurrentMemoryContext);
		begin_column(writer, column);
		segment->columns[column] =
			gbm_column_write(&output, &source->types[column], pieces, segment->nrows);
	}
}

GbmSegment *
gbm_segment_write(GbmRowSource *source)
{
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(source->index);
	GbmSegment *segment = palloc0(sizeof(GbmSegment));
	GbmBundleWriter *bundle =
		gbm_bundle_begin(source->index, gbm_random_id(), source->budget.buffer_bytes);
	SegmentWriter writer = {
		.source = source,
		.context = AllocSetContextCreate(CurrentMemoryContext, "gpubitmap segment",
	                                     ALLOCSET_DEFAULT_SIZES),
	};

	segment->columns = palloc(ncolumns * sizeof(GbmSegmentColumn));

	MemoryContext caller = MemoryContextSwitchTo(writer.context);

	gbm_pieces_begin(&writer.pieces, source->npieces, source->budget.piece_bytes);
	writer.spool = gbm_spool_create_on_disk();
	MemoryContextSwitchTo(
		AllocSetContextCreate(writer.context, "gpubitmap column", ALLOCSET_DEFAULT_SIZES));
	write_blobs(&writer, bundle, segment);
	gbm_bundle_finish(bundle);
	gbm_spool_close(writer.spool);
	gbm_pieces_end(&writer.pieces);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(writer.context);
	return segment;
}
