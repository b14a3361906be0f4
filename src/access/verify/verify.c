/*
 * verify.c
 *	  gpubitmap_verify(): checks one view of an index, and optionally compares it with the heap.
 *
 * The index's live rows and the heap's visible ones go into one sort by TID.  There a TID may come
 * from the index only once, and one from the heap must follow its like from the index.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/held_rows.h"
#include "access/target.h"
#include "access/verify/fingerprint.h"
#include "access/verify/segment.h"
#include "catalog/index.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "segment/census.h"
#include "segment/directory.h"
#include "segment/pending_row.h"
#include "segment/tid.h"
#include "segment/view.h"
#include "storage/test_point.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#define MIN_SORT_KB 64
#define PENDING_PAGES_PER_READ 16

/* The sort has half of the memory, and the check of a segment has the other. */
typedef struct Verifier
{
	GbmSegmentVerifier base;
	MemoryContext scratch;
	TupleTableSlot *slot; /* twice the TID, plus one if it is the heap's; and the fingerprint */
	Tuplesortstate *sort;
} Verifier;

static void
start_sort(Verifier *verifier)
{
	AttrNumber column = 1;
	Oid less = Int8LessOperator;
	Oid collation = InvalidOid;
	bool nulls_first = false;

	if (verifier->sort)
		tuplesort_end(verifier->sort);
	verifier->sort = tuplesort_begin_heap(
		verifier->slot->tts_tupleDescriptor, 1, &column, &less, &collation, &nulls_first,
		Max(maintenance_work_mem / 2, MIN_SORT_KB), NULL, TUPLESORT_NONE);
}

static void
add_row(Verifier *verifier, GbmTid tid, bool from_heap, uint64 fingerprint)
{
	TupleTableSlot *slot = ExecClearTuple(verifier->slot);

	CHECK_FOR_INTERRUPTS();
	slot->tts_values[0] = UInt64GetDatum(2 * tid + from_heap);
	slot->tts_values[1] = UInt64GetDatum(fingerprint);
	slot->tts_isnull[0] = false;
	slot->tts_isnull[1] = false;
	tuplesort_puttupleslot(verifier->sort, ExecStoreVirtualTuple(slot));
}

static void
add_values(Verifier *verifier, GbmTid tid, bool from_heap, const Datum *values, const bool *isnull)
{
	MemoryContext caller = MemoryContextSwitchTo(verifier->scratch);
	uint64 fingerprint =
		gbm_fingerprint_values(verifier->base.index, verifier->base.types, values, isnull);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(verifier->scratch);
	add_row(verifier, tid, from_heap, fingerprint);
}

static void
add_segment_row(GbmSegmentVerifier *verifier, GbmTid tid, uint64 fingerprint)
{
	add_row((Verifier *) verifier, tid, false, fingerprint);
}

static bool
add_pending_rows(Verifier *verifier, GbmMeta meta)
{
	Relation index = verifier->base.index;
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
	GbmTid tid;

	while (meta.pending_pages > 0)
	{
		GbmPendingRows rows;
		uint64 cursor = 0;

		if (!gbm_pending_read(index, &meta, PENDING_PAGES_PER_READ, &rows))
			return false;
		while (
			gbm_pending_row_decode(index, rows.bytes, rows.nbytes, &cursor, &tid, values, isnull))
			add_values(verifier, tid, false, values, isnull);
		meta.pending_head = rows.next_block;
		meta.pending_ordinal += rows.npages;
		meta.pending_pages -= rows.npages;
		pfree(rows.bytes);
		pfree(rows.blocks.runs);
	}
	return true;
}

static int
compare_sizes(const void *a, const void *b)
{
	uint32 nrows_a = ((const GbmSegment *) a)->nrows;
	uint32 nrows_b = ((const GbmSegment *) b)->nrows;

	return (nrows_a > nrows_b) - (nrows_a < nrows_b);
}

/* Reads what a view would, but holds only a little of the pending list at a time. */
static bool
add_view(GbmView *view, void *argument)
{
	Verifier *verifier = argument;
	Relation index = view->index;
	GbmMeta meta;
	GbmDirectory directory;

	start_sort(verifier);
	gbm_meta_read(index, &meta);
	view->directory_id = meta.directory_id;
	gbm_test_point("view_meta_read");

	bool found = gbm_directory_read(index, &meta, &directory) && add_pending_rows(verifier, meta);

	/* The smallest segments are the likeliest to be merged away, so they go first. */
	if (found)
		qsort(directory.segments, directory.nsegments, sizeof(GbmSegment), compare_sizes);
	for (int i = 0; found && i < directory.nsegments; i++)
		found = gbm_verify_segment(&verifier->base, &directory.segments[i]);
	return found;
}

static void
add_heap_row(Relation index pg_attribute_unused(), ItemPointer pointer, Datum *values, bool *isnull,
             bool is_alive pg_attribute_unused(), void *argument)
{
	add_values(argument, gbm_tid_from_pointer(pointer), true, values, isnull);
}

static void
add_heap(Verifier *verifier, Relation heap, Snapshot snapshot)
{
	Relation index = verifier->base.index;
	IndexInfo *info = BuildIndexInfo(index);

	if (index->rd_index->indcheckxmin && IsolationUsesXactSnapshot() &&
	    !TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
	                           snapshot->xmin))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("index \"%s\" is newer than the transaction's snapshot",
		               RelationGetRelationName(index)),
		        errhint("Verify it in a new transaction."));

	/* As in a concurrent build, the scan yields what the snapshot sees, under HOT root TIDs. */
	info->ii_Concurrent = true;
	table_index_build_scan(heap, index, info, true, false, add_heap_row, verifier,
	                       table_beginscan_strat(heap, snapshot, 0, NULL, true, true));
}

static void
compare_rows(Verifier *verifier)
{
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(verifier->slot->tts_tupleDescriptor, &TTSOpsMinimalTuple);
	GbmTid indexed_tid = 0;
	uint64 indexed_fingerprint = 0;

	tuplesort_performsort(verifier->sort);
	while (tuplesort_gettupleslot(verifier->sort, true, false, slot, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);

		GbmTid tid = DatumGetUInt64(slot->tts_values[0]) / 2;
		bool from_heap = DatumGetUInt64(slot->tts_values[0]) % 2;
		uint64 fingerprint = DatumGetUInt64(slot->tts_values[1]);
		const char *fault = NULL;

		if (!from_heap && tid == indexed_tid)
			fault = "is indexed twice";
		else if (from_heap && tid != indexed_tid)
			fault = "is missing from the index";
		else if (from_heap && fingerprint != indexed_fingerprint)
			fault = "has other values in the index";
		if (fault)
			gbm_corrupted(verifier->base.index, "Heap tuple (%u,%u) %s.", GBM_TID_BLOCK(tid),
			              GBM_TID_OFFSET(tid), fault);
		indexed_tid = tid;
		indexed_fingerprint = fingerprint;
	}
	ExecDropSingleTupleTableSlot(slot);
}

static void
verify(Relation heap, Relation index, bool against_heap)
{
	TupleDesc description = CreateTemplateTupleDesc(2);

	TupleDescInitEntry(description, 1, "tid", INT8OID, -1, 0);
	TupleDescInitEntry(description, 2, "fingerprint", INT8OID, -1, 0);

	Verifier verifier = {
		.base = {index, gbm_key_types(index), (size_t) maintenance_work_mem / 2 * 1024,
	             add_segment_row},
		.scratch =
			AllocSetContextCreate(CurrentMemoryContext, "gpubitmap check", ALLOCSET_DEFAULT_SIZES),
		.slot = MakeSingleTupleTableSlot(description, &TTSOpsVirtual),
	};

	/* Whatever this snapshot sees was indexed before any later view is fixed. */
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());

	gbm_page_forget_checks();
	(void) gbm_census(index);
	gbm_view_persevere(&(GbmView){.index = index}, add_view, &verifier);
	if (against_heap)
		add_heap(&verifier, heap, snapshot);
	compare_rows(&verifier);

	tuplesort_end(verifier.sort);
	ExecDropSingleTupleTableSlot(verifier.slot);
	UnregisterSnapshot(snapshot);
}

PG_FUNCTION_INFO_V1(gpubitmap_verify);

Datum
gpubitmap_verify(PG_FUNCTION_ARGS)
{
	GbmTarget target = gbm_target_open(PG_GETARG_OID(0), AccessShareLock, GBM_NEEDS_NOTHING);

	gbm_held_rows_release_all();
	verify(target.heap, target.index, PG_GETARG_BOOL(1));
	gbm_target_close(&target);
	PG_RETURN_VOID();
}
