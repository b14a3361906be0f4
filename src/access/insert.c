/*
 * insert.c
 *	  Encodes a new row, and adds it to the pending list or holds it for later.
 */
#include "postgres.h"

#include "access/callbacks.h"
#include "access/held_rows.h"
#include "nodes/execnodes.h"
#include "segment/key.h"
#include "segment/maintain/on_insert.h"
#include "segment/pending_row.h"
#include "segment/tid.h"
#include "utils/memutils.h"

/* A statement may insert into thousands of partitions, so it keeps no larger buffer for each. */
#define MAX_KEPT_ROW_BYTES BLCKSZ

/* What a statement keeps for an index. */
typedef struct Inserter
{
	MemoryContext row_context; /* emptied after each row */
	StringInfoData row;
	GbmInsertState state;
	GbmHeldRows *held; /* or NULL */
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
	inserter->held = gbm_held_rows_begin(index);
	return inserter;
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
	if (inserter->held != NULL)
		gbm_held_rows_add(inserter->held, &inserter->row);
	else
		gbm_insert_pending_rows(index, &inserter->state, &inserter->row);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(inserter->row_context);
	if (inserter->row.maxlen > MAX_KEPT_ROW_BYTES)
	{
		pfree(inserter->row.data);
		make_row_buffer(inserter);
	}
	return false;
}

void
gbm_insert_cleanup(Relation index pg_attribute_unused(), IndexInfo *info)
{
	Inserter *inserter = info->ii_AmCache;

	if (inserter == NULL || inserter->held == NULL)
		return;
	gbm_held_rows_end(inserter->held);
	inserter->held = NULL;
}
