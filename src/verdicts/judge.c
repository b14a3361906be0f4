/*
 * judge.c
 *	  Tests each tuple of a heap page against a snapshot.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "engine/prefetch.h"
#include "verdicts/judge.h"

/* The tuple's inserter, updater or deleter, if one of them is running for the snapshot. */
static TransactionId
running_writer(HeapTupleHeader tuple, Snapshot snapshot)
{
	/* No snapshot sees the work of a transaction that is known to have aborted. */
	if (HeapTupleHeaderXminInvalid(tuple))
		return InvalidTransactionId;
	if (XidInMVCCSnapshot(HeapTupleHeaderGetXmin(tuple), snapshot))
		return HeapTupleHeaderGetXmin(tuple);
	if ((tuple->t_infomask & HEAP_XMAX_INVALID) != 0 || HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask))
		return InvalidTransactionId;

	TransactionId updater = HeapTupleHeaderGetUpdateXid(tuple);

	return XidInMVCCSnapshot(updater, snapshot) ? updater : InvalidTransactionId;
}

static void
add_offset(GbmVerdict *verdict, OffsetNumber offset)
{
	verdict->words[(offset - 1) / 64] |= UINT64CONST(1) << (offset - 1) % 64;
}

/* An index knows a heap-only tuple by the offset at which its chain starts. */
static void
add_roots(GbmVerdict *verdict, Page page, const OffsetNumber *heap_only, int count)
{
	OffsetNumber roots[MaxHeapTuplesPerPage];

	heap_get_root_tuples(page, roots);
	for (int i = 0; i < count; i++)
	{
		if (roots[heap_only[i] - 1] != InvalidOffsetNumber)
			add_offset(verdict, roots[heap_only[i] - 1]);
	}
}

/* Most of the time goes to cache misses on the tuples' headers.  This makes them overlap. */
static void
prefetch_tuples(Page page, OffsetNumber last)
{
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
		gbm_prefetch(page + ItemIdGetOffset(PageGetItemId(page, offset)));
}

static TransactionId
judge_locked_page(Relation heap, Buffer buffer, Snapshot snapshot, GbmVerdict *verdict)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	OffsetNumber last = Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);
	OffsetNumber heap_only[MaxHeapTuplesPerPage];
	int nheap_only = 0;
	TransactionId running = InvalidTransactionId;

	prefetch_tuples(page, last);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);

		if (!ItemIdIsNormal(item))
			continue;

		HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
		                       .t_tableOid = RelationGetRelid(heap),
		                       .t_data = (HeapTupleHeader) PageGetItem(page, item)};

		ItemPointerSet(&tuple.t_self, block, offset);
		if (HeapTupleSatisfiesVisibility(&tuple, snapshot, buffer))
		{
			if (HeapTupleIsHeapOnly(&tuple))
				heap_only[nheap_only++] = offset;
			else
				add_offset(verdict, offset);
		}
		if (!TransactionIdIsValid(running))
			running = running_writer(tuple.t_data, snapshot);
	}
	if (nheap_only > 0)
		add_roots(verdict, page, heap_only, nheap_only);
	return running;
}

TransactionId
gbm_judge_page(Relation heap, BlockNumber block, Snapshot snapshot, BufferAccessStrategy strategy,
               GbmVerdict *verdict)
{
	Buffer buffer = ReadBufferExtended(heap, MAIN_FORKNUM, block, RBM_NORMAL, strategy);

	*verdict = (GbmVerdict){0};
	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	TransactionId running = judge_locked_page(heap, buffer, snapshot, verdict);

	UnlockReleaseBuffer(buffer);
	return running;
}
