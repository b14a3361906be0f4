/*
 * segment_writer.c
 *	  Orders a segment's rows by TID, and writes its row map and its columns into one bundle.
 */
#include "postgres.h"

#include "engine/row_map.h"
#include "miscadmin.h"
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

typedef struct RowMapHost
{
	GbmHost host;
	GbmBundleWriter *bundle;
} RowMapHost;

static bool
write_row_map_bytes(GbmHost *host, const void *bytes, size_t nbytes)
{
	gbm_bundle_write(((RowMapHost *) host)->bundle, bytes, nbytes);
	return true;
}

static bool
proceed(GbmHost *host pg_attribute_unused())
{
	CHECK_FOR_INTERRUPTS();
	return true;
}

static void
write_engine_bytes(GbmCaller *caller, const void *bytes, size_t nbytes)
{
	gbm_bundle_write(((GbmColumnWriter *) caller)->bundle, bytes, nbytes);
}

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
}

/* Returns each row's position, allocated in the given context, or NULL if they came in order. */
static uint32 *
write_row_map(GbmRowSource *source, GbmBundleWriter *bundle, GbmSegment *segment,
              MemoryContext context)
{
	uint32 nrows = source->nrows;
	GbmTid *tids = palloc(nrows * sizeof(GbmTid));
	uint32 *positions = NULL;
	RowMapHost host = {{.proceed = proceed, .write = write_row_map_bytes}, bundle};

	source->read_tids(source, tids);
	if (!tids_ascend(tids, nrows))
	{
		positions = MemoryContextAlloc(context, nrows * sizeof(uint32));
		order_rows(source->index, tids, nrows, positions);
	}

	segment->nrows = nrows;
	segment->first_block = GBM_TID_BLOCK(tids[0]);
	segment->last_block = GBM_TID_BLOCK(tids[nrows - 1]);
	for (uint32 i = 0; i < nrows; i++)
		segment->max_offset = Max(segment->max_offset, GBM_TID_OFFSET(tids[i]));

	if (gbm_row_map_write(&host.host, tids, nrows) != GBM_OK)
		elog(ERROR, "could not write a row map of index \"%s\"",
		     RelationGetRelationName(source->index));
	segment->row_map = gbm_bundle_end_blob(bundle);
	return positions;
}

GbmSegment *
gbm_segment_write(GbmRowSource *source)
{
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(source->index);
	GbmSegment *segment = palloc0(sizeof(GbmSegment));
	GbmColumnWriter writer = {
		.caller = {.index = source->index,
	               .fallback = source->fallback,
	               .write = write_engine_bytes},
		.bundle = gbm_bundle_begin(source->index, gbm_random_id(), source->budget.buffer_bytes),
	};

	segment->columns = palloc(ncolumns * sizeof(GbmSegmentColumn));

	MemoryContext segment_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap segment", ALLOCSET_DEFAULT_SIZES);
	MemoryContext column_context =
		AllocSetContextCreate(segment_context, "gpubitmap column", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(column_context);
	const uint32 *positions = write_row_map(source, writer.bundle, segment, segment_context);
	GbmEntries entries = {.context = segment_context};

	for (int column = 0; column < ncolumns; column++)
	{
		MemoryContextReset(column_context);
		source->read_column(source, column, &entries);
		gbm_entries_arrange(&entries, source->nrows, positions);
		segment->columns[column] =
			gbm_column_write(&writer, &source->types[column], &entries, source->nrows);
	}
	gbm_bundle_finish(writer.bundle);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(segment_context);
	return segment;
}
