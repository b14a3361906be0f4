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
#include "port/pg_bitutils.h"
#include "storage/procarray.h"

struct GbmPageReader
{
	Relation heap;
	const IndexInfo *info;
	int nattributes; /* up to the last that is indexed */
	TransactionId oldest_xmin;
	GbmBlockStream blocks;
	GbmRowBatch *batch;

	/* The values are read from a copy, so that no lock is held while a segment is written. */
	PGAlignedBlock page;
	HeapTupleHeader tuples[GBM_BATCH_ROWS];
	uint32 offsets[GBM_BATCH_ROWS]; /* in the page: of each tuple's next attribute */
	int ndense; /* the leading attributes that every tuple has, and never as NULL */
	GbmColumnBatch unindexed;
};

GbmPageReader *
gbm_page_reader_begin(Relation heap, Relation index, const IndexInfo *info)
{
	if (info->ii_Expressions != NIL || info->ii_Predicate != NIL)
		return NULL;

	GbmPageReader *reader = palloc0(sizeof(GbmPageReader));

	reader->heap = heap;
	reader->blocks.relation = heap;
	reader->info = info;
	for (int column = 0; column < info->ii_NumIndexKeyAttrs; column++)
		reader->nattributes = Max(reader->nattributes, info->ii_IndexAttrNumbers[column]);
	reader->oldest_xmin = GetOldestNonRemovableTransactionId(heap);
	reader->batch = gbm_row_batch_create(index);

	/* As in a sequential scan, a large table must not push everything else out of the buffers. */
	if (RelationGetNumberOfBlocks(heap) > (BlockNumber) NBuffers / 4)
		reader->blocks.strategy = GetAccessStrategy(BAS_BULKREAD);
	return reader;
}

void
gbm_page_reader_end(GbmPageReader *reader)
{
	gbm_block_stream_stop(&reader->blocks);
	FreeAccessStrategy(reader->blocks.strategy);
	pfree(reader->batch);
	pfree(reader);
}

void
gbm_page_reader_seek(GbmPageReader *reader, BlockNumber first, BlockNumber end)
{
	gbm_block_stream_stop(&reader->blocks);
	reader->blocks.next = first;
	reader->blocks.end = end;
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

/* How many of the first attributes the tuple has before any NULL. */
static inline int
count_dense(HeapTupleHeader tuple, int limit)
{
	limit = Min(limit, HeapTupleHeaderGetNatts(tuple));
	for (int byte = 0; (tuple->t_infomask & HEAP_HASNULL) && byte * BITS_PER_BYTE < limit; byte++)
		if (tuple->t_bits[byte] != PG_UINT8_MAX)
			return Min(limit, byte * BITS_PER_BYTE + pg_rightmost_one_pos32(~tuple->t_bits[byte]));
	return limit;
}

static bool
list_tuples(GbmPageReader *reader, BlockNumber block, const bool *is_live)
{
	Page page = reader->page.data;
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	HeapTupleHeader *tuples = reader->tuples;
	bool any_heap_only = false;
	int ndense = reader->nattributes;
	uint32 count = 0;

	for (int i = 0; i < last; i++)
	{
		tuples[i] = NULL;
		if (!is_live[i])
			continue;
		tuples[i] = (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, i + 1));
		any_heap_only |= HeapTupleHeaderIsHeapOnly(tuples[i]);
		ndense = count_dense(tuples[i], ndense);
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
	reader->ndense = ndense;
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

static pg_attribute_always_inline void
fetch_as(const GbmPageReader *reader, const char *base, Datum *restrict values, bool by_value,
         int length)
{
#pragma GCC unroll 4
	for (size_t i = 0, count = reader->batch->count; i < count; i++)
		values[i] = fetch_att(base + reader->offsets[i], by_value, length);
}

/* For an attribute that lies at the same place in the data of every tuple. */
static void
fetch_attribute(const GbmPageReader *reader, Form_pg_attribute attribute, uint32 place,
                GbmColumnBatch *column)
{
	const char *base = reader->page.data + place;

	memset(column->isnull, false, reader->batch->count);
	if (attribute->attbyval && attribute->attlen == sizeof(int32))
		fetch_as(reader, base, column->values, true, sizeof(int32));
	else if (attribute->attbyval && attribute->attlen == sizeof(int64))
		fetch_as(reader, base, column->values, true, sizeof(int64));
	else
		fetch_as(reader, base, column->values, attribute->attbyval, attribute->attlen);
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
copy_to_repeats(const GbmPageReader *reader, int number, int next, const GbmColumnBatch *column)
{
	GbmColumnBatch *repeat;

	while ((repeat = find_column(reader, number, &next)) != NULL)
		*repeat = *column;
}

/* Takes the dense attributes before the first of varying length, and returns their number. */
static int
deform_fixed_part(GbmPageReader *reader)
{
	uint32 place = 0;
	int number = 0;

	for (; number < reader->ndense; number++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(reader->heap), number);
		int next = 0;
		GbmColumnBatch *column = find_column(reader, number, &next);

		if (attribute->attlen < 0)
			break;
		place = att_align_nominal(place, attribute->attalign);
		if (column != NULL)
		{
			fetch_attribute(reader, attribute, place, column);
			copy_to_repeats(reader, number, next, column);
		}
		place += attribute->attlen;
	}
	for (uint32 i = 0; number < reader->nattributes && i < reader->batch->count; i++)
		reader->offsets[i] += place;
	return number;
}

static void
deform_tuples(GbmPageReader *reader)
{
	for (int number = deform_fixed_part(reader); number < reader->nattributes; number++)
	{
		int next = 0;
		GbmColumnBatch *column = find_column(reader, number, &next);

		if (column == NULL)
			column = &reader->unindexed;
		if (number < reader->ndense)
			deform_attribute(reader, number, column, true);
		else
			deform_attribute(reader, number, column, false);
		copy_to_repeats(reader, number, next, column);
	}
}

const GbmRowBatch *
gbm_page_reader_read(GbmPageReader *reader)
{
	Buffer buffer = gbm_block_stream_read(&reader->blocks);
	BlockNumber block = BufferGetBlockNumber(buffer);
	bool is_live[MaxHeapTuplesPerPage] = {0};

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	memcpy(reader->page.data, BufferGetPage(buffer), BLCKSZ);

	bool is_certain = judge_tuples(reader, buffer, is_live) && list_tuples(reader, block, is_live);

	UnlockReleaseBuffer(buffer);
	if (!is_certain)
	{
		gbm_block_stream_stop(&reader->blocks);
		return NULL;
	}
	deform_tuples(reader);
	return reader->batch;
}
