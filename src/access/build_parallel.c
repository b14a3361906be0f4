/*
 * build_parallel.c
 *	  Launches a build's workers and collects their segments.
 *
 * A worker writes its pages itself.  At its end it sends the leader one message, which describes
 * its segments in the directory's format.
 */
#include "postgres.h"

#include "access/build_parallel.h"
#include "access/genam.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/instrument.h"
#include "pgstat.h"
#include "segment/directory_format.h"
#include "service/client/dispatch.h"
#include "storage/proc.h"
#include "storage/shm_mq.h"
#include "tcop/tcopprot.h"
#include "utils/rel.h"

#define KEY_SHARED 1
#define KEY_QUERY_TEXT 2
#define QUEUE_BYTES 16384

typedef struct WorkerSlot
{
	double heap_rows;
	bool broken_hot_chain;
	BufferUsage buffer_usage;
	WalUsage wal_usage;
	union
	{
		char bytes[QUEUE_BYTES];
		double alignment;
	} queue;
} WorkerSlot;

typedef struct Shared
{
	Oid heap;
	Oid index;
	bool concurrent;
	GbmBuildPlan plan;
	WorkerSlot workers[FLEXIBLE_ARRAY_MEMBER];
} Shared;

static shm_mq *
slot_queue(WorkerSlot *slot)
{
	return (shm_mq *) slot->queue.bytes;
}

static void
send_segments(Relation index, const List *segments, shm_mq_handle *queue)
{
	StringInfoData bytes;
	ListCell *cell;

	initStringInfo(&bytes);
	foreach (cell, segments)
		gbm_directory_encode(&bytes, lfirst(cell), IndexRelationGetNumberOfKeyAttributes(index));

	/* This fails only if the leader has gone, and then the transaction is over anyway. */
	(void) shm_mq_send(queue, bytes.len, bytes.data, false, true);
}

void
gbm_build_worker_main(dsm_segment *memory, shm_toc *toc)
{
	Shared *shared = shm_toc_lookup(toc, KEY_SHARED, false);
	WorkerSlot *slot = &shared->workers[ParallelWorkerNumber];

	debug_query_string = shm_toc_lookup(toc, KEY_QUERY_TEXT, false);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
	shm_mq_set_sender(slot_queue(slot), MyProc);

	/* The locks that the leader holds. */
	LOCKMODE heap_lock = shared->concurrent ? ShareUpdateExclusiveLock : ShareLock;
	LOCKMODE index_lock = shared->concurrent ? RowExclusiveLock : AccessExclusiveLock;
	shm_mq_handle *queue = shm_mq_attach(slot_queue(slot), memory, NULL);
	Relation heap = table_open(shared->heap, heap_lock);
	Relation index = index_open(shared->index, index_lock);
	IndexInfo *info = BuildIndexInfo(index);

	info->ii_Concurrent = shared->concurrent;
	InstrStartParallelQuery();

	GbmBuildOutput output = gbm_build_scan(heap, index, info, &shared->plan);

	slot->heap_rows = output.heap_rows;
	slot->broken_hot_chain = info->ii_BrokenHotChain;
	InstrEndParallelQuery(&slot->buffer_usage, &slot->wal_usage);
	send_segments(index, output.segments, queue);

	index_close(index, index_lock);
	table_close(heap, heap_lock);
}

/* If no shared memory is to be had, this returns private memory, and no worker will start. */
static Shared *
set_up_memory(ParallelContext *context)
{
	const char *query_text = debug_query_string ? debug_query_string : "";
	size_t text_bytes = strlen(query_text) + 1;
	size_t shared_bytes = offsetof(Shared, workers) + context->nworkers * sizeof(WorkerSlot);

	shm_toc_estimate_chunk(&context->estimator, shared_bytes);
	shm_toc_estimate_chunk(&context->estimator, text_bytes);
	shm_toc_estimate_keys(&context->estimator, 2);
	InitializeParallelDSM(context);

	Shared *shared = memset(shm_toc_allocate(context->toc, shared_bytes), 0, shared_bytes);

	for (int i = 0; i < context->nworkers; i++)
		shm_mq_set_receiver(shm_mq_create(slot_queue(&shared->workers[i]), QUEUE_BYTES), MyProc);
	shm_toc_insert(context->toc, KEY_SHARED, shared);
	shm_toc_insert(context->toc, KEY_QUERY_TEXT,
	               memcpy(shm_toc_allocate(context->toc, text_bytes), query_text, text_bytes));
	return shared;
}

static List *
receive_segments(Relation index, ParallelContext *context, shm_mq_handle *queue, List *segments)
{
	Size nbytes;
	void *message;
	GbmSegment *received;
	int nreceived;

	if (shm_mq_receive(queue, &nbytes, &message, false) != SHM_MQ_SUCCESS)
	{
		/* This raises the worker's own error. */
		WaitForParallelWorkersToFinish(context);
		elog(ERROR, "a worker building index \"%s\" left without a result",
		     RelationGetRelationName(index));
	}

	const char *fault = gbm_directory_decode(memcpy(palloc(nbytes), message, nbytes), nbytes,
	                                         IndexRelationGetNumberOfKeyAttributes(index),
	                                         MaxBlockNumber, &received, &nreceived);

	if (fault)
		elog(ERROR, "a worker building index \"%s\" sent a faulty result: %s",
		     RelationGetRelationName(index), fault);
	for (int i = 0; i < nreceived; i++)
		segments = lappend(segments, &received[i]);
	return segments;
}

static void
collect(Relation index, IndexInfo *info, ParallelContext *context, Shared *shared,
        GbmBuildOutput *output)
{
	for (int i = 0; i < context->nworkers_launched; i++)
	{
		WorkerSlot *slot = &shared->workers[i];
		shm_mq_handle *queue =
			shm_mq_attach(slot_queue(slot), context->seg, context->worker[i].bgwhandle);

		gbm_build_report(&shared->plan, GBM_PHASE_WAITING);
		output->segments = receive_segments(index, context, queue, output->segments);
		shm_mq_detach(queue);
		output->heap_rows += slot->heap_rows;
		info->ii_BrokenHotChain |= slot->broken_hot_chain;
		InstrAccumParallelQuery(&slot->buffer_usage, &slot->wal_usage);
	}
	WaitForParallelWorkersToFinish(context);
	gbm_build_report(&shared->plan, GBM_PHASE_PUBLISHING);
}

GbmBuildOutput
gbm_build_in_parallel(Relation heap, Relation index, IndexInfo *info, int nworkers)
{
	gbm_dispatch_prepare();
	EnterParallelMode();

	ParallelContext *context =
		CreateParallelContext("gpubitmap", "gbm_build_worker_main", nworkers);
	Shared *shared = set_up_memory(context);

	shared->heap = RelationGetRelid(heap);
	shared->index = RelationGetRelid(index);
	shared->concurrent = info->ii_Concurrent;
	gbm_build_plan(heap, index, context->nworkers + 1, &shared->plan);
	LaunchParallelWorkers(context);
	ereport(DEBUG1, errmsg_internal("building index \"%s\" with %d workers in %u ranges",
	                                RelationGetRelationName(index), context->nworkers_launched,
	                                shared->plan.nranges));

	GbmBuildOutput output = gbm_build_scan(heap, index, info, &shared->plan);

	collect(index, info, context, shared, &output);
	DestroyParallelContext(context);
	ExitParallelMode();
	return output;
}
