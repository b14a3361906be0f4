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

/* Returns a context that is emptied after each row, and kept for the statement. */
static MemoryContext
begin_statement(Relation index, const IndexInfo *info)
{
	gbm_key_check_comparable(index);
	return AllocSetContextCreate(info->ii_Context, "gpubitmap insert", ALLOCSET_DEFAULT_SIZES);
}

bool
gbm_insert(Relation index, Datum *values, bool *isnull, ItemPointer tid,
           Relation heap pg_attribute_unused(), IndexUniqueCheck check_unique pg_attribute_unused(),
           bool unchanged pg_attribute_unused(), IndexInfo *info)
{
	if (!info->ii_AmCache)
		info->ii_AmCache = begin_statement(index, info);

	MemoryContext context = info->ii_AmCache;
	MemoryContext caller = MemoryContextSwitchTo(context);
	StringInfoData row;

	initStringInfo(&row);
	gbm_pending_row_encode(index, gbm_tid_from_pointer(tid), values, isnull, &row);
	if (!gbm_pending_try_tail(index, row.data, row.len))
	{
		gbm_reclaim_on_insert(index);
		if (gbm_pending_append(index, row.data, row.len))
			gbm_maintain_on_insert(index);
	}

	MemoryContextSwitchTo(caller);
	MemoryContextReset(context);
	return false;
}
