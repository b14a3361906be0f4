/*
 * view.c
 *	  Fixes views, and deals with those that expire.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "segment/directory_cache.h"
#include "segment/pending_row.h"
#include "segment/view.h"
#include "storage/maintenance_lock.h"
#include "storage/test_point.h"
#include "utils/rel.h"

/*
 * The metapage names a directory and the pending pages that go with it.  The last of those pages
 * may gain rows before it is copied.  Such a row cannot be in one of the directory's segments too,
 * since a flush closes a page before it reads it.
 */
static bool
try_to_fix(GbmView *view, void *argument)
{
	bool with_pending = *(bool *) argument;
	GbmMeta meta;
	GbmPendingRows rows;

	gbm_meta_read(view->index, &meta);
	view->delete_counter = meta.delete_counter;
	view->directory_id = meta.directory_id;
	view->pending_bytes = (uint64) meta.pending_pages * GBM_PAYLOAD_BYTES;
	if (with_pending)
		gbm_test_point("view_meta_read");

	const GbmDirectory *directory = gbm_directory_borrow(view->index, &meta);

	if (directory == NULL)
		return false;
	view->nsegments = directory->nsegments;
	view->segments = directory->segments;
	view->columns = (GbmPendingColumns){0};
	if (!with_pending || meta.pending_pages == 0)
		return true;

	if (!gbm_pending_columns_take(view->index, &meta, &view->columns))
		return false;
	if (!gbm_pending_read(view->index, &meta, meta.pending_pages, &rows))
	{
		pfree(rows.bytes);
		return false;
	}
	view->rest = rows.bytes;
	view->pending_bytes = view->columns.nbytes + rows.nbytes;
	return true;
}

GbmView *
gbm_view_fix(Relation index, bool with_pending)
{
	GbmView *view = palloc0(sizeof(GbmView));

	view->index = index;
	gbm_view_persevere(view, try_to_fix, &with_pending);
	return view;
}

void
gbm_view_persevere(GbmView *view, bool (*attempt)(GbmView *view, void *argument), void *argument)
{
	for (int tries = 0; tries < GBM_VIEW_TRIES; tries++)
	{
		if (attempt(view, argument))
			return;
		gbm_view_expired(view);
	}

	gbm_view_hold_maintenance(view->index);
	if (!attempt(view, argument))
		gbm_lost_page(view->index);
	gbm_view_release_maintenance(view->index);
}

uint64
gbm_view_current_delete_counter(Relation index)
{
	GbmMeta meta;

	gbm_meta_read(index, &meta);
	return meta.delete_counter;
}

void
gbm_view_expired(const GbmView *view)
{
	GbmMeta meta;

	gbm_meta_read(view->index, &meta);
	if (gbm_same_id(meta.directory_id, view->directory_id))
		gbm_lost_page(view->index);
}

void
gbm_view_hold_maintenance(Relation index)
{
	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("canceling statement due to conflict with recovery"),
		        errdetail("Recovery kept reusing pages of index \"%s\" that the statement needed.",
		                  RelationGetRelationName(index)),
		        errhint("Run the statement again."));
	gbm_lock(index, GBM_MAINTENANCE_LOCK, ShareLock);
}

void
gbm_view_release_maintenance(Relation index)
{
	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ShareLock);
}

bool
gbm_view_next_pending(const GbmView *view, uint64 *cursor, GbmTid *tid, Datum *values, bool *isnull)
{
	const GbmPendingColumns *columns = &view->columns;

	Assert(view->rest || view->pending_bytes == 0);
	if (*cursor < columns->nrows)
	{
		uint32 row = (uint32) (*cursor)++;

		CHECK_FOR_INTERRUPTS();
		*tid = columns->tids[row];
		for (int i = 0; i < columns->ncolumns; i++)
		{
			isnull[i] = gbm_pending_columns_is_null(columns, row, i);
			values[i] = isnull[i] ? (Datum) 0 : gbm_pending_columns_value(columns, row, i);
		}
		return true;
	}

	uint64 offset = *cursor - columns->nrows;
	bool is_found =
		gbm_pending_row_decode(view->index, view->rest, view->pending_bytes - columns->nbytes,
	                           &offset, tid, values, isnull);

	*cursor = columns->nrows + offset;
	return is_found;
}

uint64
gbm_view_count_rest(const GbmView *view)
{
	return gbm_pending_rows_count(view->index, view->rest,
	                              view->pending_bytes - view->columns.nbytes);
}
