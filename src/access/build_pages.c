/*
 * build_pages.c
 *	  Finds a heap page's live tuples, and takes them apart a column at a time.
 *
 * PostgreSQL's scan locks the page and fills a slot for each tuple, which takes longer than all
 * that a build does with the values.  Its rules are subtle only for tuples that are being written
 * or that have died recently.  Any other tuple is either dead to all, and is left out, or live, and
 * is indexed under the root of its HOT chain.  That is also what a new snapshot would see, so it
 * serves CONCURRENTLY as well.
 */
#include "postgres.h"

#include "compat.h"

#include "access/build_pages.h"
#include "access/heapam.h"
#include "miscadmin.h"
#include "storage/procarray.h"

struct GbmPageReader
{
	Relation heap;
	const IndexInfo *info;
	int nattributes; /* up to the last that is indexed */
	TransactionId oldest_xmin;
	BufferAccessStrategy strategy;
	GbmRowBatch *batch;

	/* The values are read from a copy, so that no pin is held while a segment is written. */
	PGAlignedBlock page;
	HeapTupleHeader tuples[GBM_BATCH_ROWS];
	uint32 offsets[GBM_BATCH_ROWS]; /* in the page: of each tuple's next attribute */
	bool is_dense;                  /* every tuple has each attribute, and no NULL */
	GbmColumnBatch unindexed;
};

GbmPageReader *
gbm_page_reader_begin(Relation heap, Relation index, const IndexInfo *info)
{
	if (info->ii_Expressions != NIL || info->ii_Predicate != NIL)
		return NULL;

	GbmPageReader *reader = palloc0(sizeof(GbmPageReader));

	reader->heap = heap;
	reader->info = info;
	for (int column = 0; column < info->ii_NumIndexKeyAttrs; column++)
		reader->nattributes = Max(reader->nattributes, info->ii_IndexAttrNumbers[column]);
	reader->oldest_xmin = GetOldestNonRemovableTransactionId(heap);
	reader->batch = gbm_row_batch_create(index);

	/* As in a sequential scan, a large table must not push everything else out of the buffers. */
	if (RelationGetNumberOfBlocks(heap) > (BlockNumber) NBuffers / 4)
		reader->strategy = GetAccessStrategy(BAS_BULKREAD);
	return reader;
}

void
gbm_page_reader_end(GbmPageReader *reader)
{
	FreeAccessStrategy(reader->strategy);
	pfree(reader->batch);
	pfree(reader);
}

/* The buffer is locked.  Marks the live tuples, or returns false if some tuple is in doubt. */
static bool
judge_tuples(const GbmPageReader *reader, Buffer buffer, bool *is_live)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	bool all_visible = PageIsAllVisible(page);
	HeapTupleData tuple = {.t_tableOid = RelationGetRelid(reader->heap)};

	if (last > MaxHeapTuplesPerPage)
		return false;
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);

		is_live[offset - 1] = ItemIdIsNormal(item);
		if (all_visible || !ItemIdIsNormal(item))
			continue;
		tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
		tuple.t_len = ItemIdGetLength(item);
		ItemPointerSet(&tuple.t_self, BufferGetBlockNumber(buffer), offset);

		HTSV_Result fate = HeapTupleSatisfiesVacuum(&tuple, reader->oldest_xmin, buffer);

		if (fate != HEAPTUPLE_LIVE && fate != HEAPTUPLE_DEAD)
			return false;
		is_live[offset - 1] = fate == HEAPTUPLE_LIVE;
	}
	return true;
}

/*
 * Moves each heap-only tuple to the place of its chain's root.  False for a damaged chain, which
 * PostgreSQL's scan then reports.
 */
static bool
move_to_roots(Page page, HeapTupleHeader *by_offset, OffsetNumber last)
{
	OffsetNumber roots[MaxHeapTuplesPerPage];

	heap_get_root_tuples(page, roots);
	for (int i = 0; i < last; i++)
	{
		HeapTupleHeader tuple = by_offset[i];

		if (tuple == NULL || roots[i] == i + 1)
			continue;
		if (roots[i] == InvalidOffsetNumber || by_offset[roots[i] - 1] != NULL)
			return false;
		by_offset[i] = NULL;
		by_offset[roots[i] - 1] = tuple;
		roots[roots[i] - 1] = roots[i];
	}
	return true;
}

static bool
list_tuples(GbmPageReader *reader, BlockNumber block, const bool *is_live)
{
	Page page = reader->page.data;
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	HeapTupleHeader *tuples = reader->tuples;
	bool any_heap_only = false;
	bool is_dense = true;
	uint32 count = 0;

	for (int i = 0; i < last; i++)
	{
		tuples[i] = NULL;
		if (!is_live[i])
			continue;
		tuples[i] = (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, i + 1));
		any_heap_only |= HeapTupleHeaderIsHeapOnly(tuples[i]);
		is_dense &= !(tuples[i]->t_infomask & HEAP_HASNULL) &&
		            HeapTupleHeaderGetNatts(tuples[i]) >= reader->nattributes;
	}
	if (any_heap_only && !move_to_roots(page, tuples, last))
		return false;
	for (int i = 0; i < last; i++)
	{
		if (tuples[i] == NULL)
			continue;
		reader->batch->tids[count] = GBM_TID(block, i + 1);
		reader->offsets[count] = (char *) tuples[i] - page + tuples[i]->t_hoff;
		tuples[count++] = tuples[i];
	}
	reader->batch->count = count;
	reader->is_dense = is_dense;
	return true;
}

/* Constant arguments make a loop for each kind of attribute, with no test of the kind in it. */
static pg_attribute_always_inline void
deform_as(GbmPageReader *reader, int number, GbmColumnBatch *column, bool is_dense, bool by_value,
          int length)
{
	TupleDesc descriptor = RelationGetDescr(reader->heap);
	uint32 alignment = att_align_nominal(1, TupleDescAttr(descriptor, number)->attalign);
	const char *page = reader->page.data;

	for (uint32 i = 0, count = reader->batch->count; i < count; i++)
	{
		HeapTupleHeader tuple = reader->tuples[i];
		uint32 offset = reader->offsets[i];

		if (!is_dense && number >= HeapTupleHeaderGetNatts(tuple))
		{
			column->values[i] = getmissingattr(descriptor, number + 1, &column->isnull[i]);
			continue;
		}
		column->isnull[i] =
			!is_dense && (tuple->t_infomask & HEAP_HASNULL) && att_isnull(number, tuple->t_bits);
		if (column->isnull[i])
			continue;

		/* A short varlena is not aligned. */
		if (length != -1 || !VARATT_NOT_PAD_BYTE(page + offset))
			offset = TYPEALIGN(alignment, offset);
		column->values[i] = fetch_att(page + offset, by_value, length);
		reader->offsets[i] = att_addlength_pointer(offset, length, page + offset);
	}
}

static pg_attribute_always_inline void
deform_attribute(GbmPageReader *reader, int number, GbmColumnBatch *column, bool is_dense)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(reader->heap), number);

	if (attribute->attbyval && attribute->attlen == sizeof(int32))
		deform_as(reader, number, column, is_dense, true, sizeof(int32));
	else if (attribute->attbyval && attribute->attlen == sizeof(int64))
		deform_as(reader, number, column, is_dense, true, sizeof(int64));
	else if (attribute->attlen == -1)
		deform_as(reader, number, column, is_dense, false, -1);
	else
		deform_as(reader, number, column, is_dense, attribute->attbyval, attribute->attlen);
}

/* The first column of the index, from this one on, that holds the attribute; or NULL. */
static GbmColumnBatch *
find_column(const GbmPageReader *reader, int number, int *column)
{
	for (; *column < reader->info->ii_NumIndexKeyAttrs; ++*column)
		if (reader->info->ii_IndexAttrNumbers[*column] == number + 1)
			return &reader->batch->columns[(*column)++];
	return NULL;
}

static void
deform_tuples(GbmPageReader *reader)
{
	for (int number = 0; number < reader->nattributes; number++)
	{
		int next = 0;
		GbmColumnBatch *column = find_column(reader, number, &next);
		GbmColumnBatch *repeat;

		if (column == NULL)
			column = &reader->unindexed;
		if (reader->is_dense)
			deform_attribute(reader, number, column, true);
		else
			deform_attribute(reader, number, column, false);
		while ((repeat = find_column(reader, number, &next)) != NULL)
			*repeat = *column;
	}
}

const GbmRowBatch *
gbm_page_reader_read(GbmPageReader *reader, BlockNumber block)
{
	Buffer buffer =
		ReadBufferExtended(reader->heap, MAIN_FORKNUM, block, RBM_NORMAL, reader->strategy);
	bool is_live[MaxHeapTuplesPerPage] = {0};

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	memcpy(reader->page.data, BufferGetPage(buffer), BLCKSZ);

	bool is_certain = judge_tuples(reader, buffer, is_live) && list_tuples(reader, block, is_live);

	UnlockReleaseBuffer(buffer);
	if (!is_certain)
		return NULL;
	deform_tuples(reader);
	return reader->batch;
}
