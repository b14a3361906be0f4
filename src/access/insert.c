/*
 * insert.c
 *	  Adds one row to the pending list.
 */
#include "postgres.h"

#include "access/callbacks.h"
#include "nodes/execnodes.h"
#include "segment/key.h"
#include "segment/maintain/on_insert.h"
#include "segment/pending_row.h"
#include "segment/tid.h"
#include "storage/pending.h"
#include "utils/memutils.h"

/* A statement that has added this much is taken for a bulk load. */
#define BULK_BYTES (UINT64CONST(4) << 20)

/* A statement may insert into thousands of partitions, so it keeps no larger buffer for each. */
#define MAX_KEPT_ROW_BYTES BLCKSZ

/* What a statement keeps for an index. */
typedef struct Inserter
{
	MemoryContext row_context; /* emptied after each row */
	StringInfoData row;
	GbmTail tail;
	uint64 added_bytes;
} Inserter;

static void
make_row_buffer(Inserter *inserter)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(inserter));

	initStringInfo(&inserter->row);
	MemoryContextSwitchTo(caller);
}

static Inserter *
begin_statement(Relation index, const IndexInfo *info)
{
	gbm_key_check_comparable(index);

	Inserter *inserter = MemoryContextAllocZero(info->ii_Context, sizeof(Inserter));

	inserter->row_context =
		AllocSetContextCreate(info->ii_Context, "gpubitmap insert", ALLOCSET_DEFAULT_SIZES);
	make_row_buffer(inserter);
	return inserter;
}

static void
add_row(Relation index, Inserter *inserter)
{
	const StringInfoData *row = &inserter->row;

	inserter->added_bytes += row->len;
	if (gbm_pending_try_tail(index, &inserter->tail, row->data, row->len))
		return;
	gbm_reclaim_on_insert(index);
	if (gbm_pending_append(index, row->data, row->len))
		gbm_maintain_on_insert(index, inserter->added_bytes > BULK_BYTES);
}

bool
gbm_insert(Relation index, Datum *values, bool *isnull, ItemPointer tid,
           Relation heap pg_attribute_unused(), IndexUniqueCheck check_unique pg_attribute_unused(),
           bool unchanged pg_attribute_unused(), IndexInfo *info)
{
	if (!info->ii_AmCache)
		info->ii_AmCache = begin_statement(index, info);

	Inserter *inserter = info->ii_AmCache;
	MemoryContext caller = MemoryContextSwitchTo(inserter->row_context);

	gbm_pending_row_encode(index, gbm_tid_from_pointer(tid), values, isnull, &inserter->row);
	add_row(index, inserter);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(inserter->row_context);
	if (inserter->row.maxlen > MAX_KEPT_ROW_BYTES)
	{
		pfree(inserter->row.data);
		make_row_buffer(inserter);
	}
	return false;
}
