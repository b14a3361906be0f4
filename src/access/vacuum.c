/*
 * vacuum.c
 *	  VACUUM's two callbacks, and the statistics that they report.
 *
 * The cleanup flushes and merges in a subtransaction, so that a failure is only a warning.  Before
 * PostgreSQL 17 none may start while a parallel VACUUM is under way.  The leader then puts that
 * work off until VACUUM's transaction is about to commit, when the workers are gone and the table
 * is still locked.
 */
#include "postgres.h"

#include "compat.h"

#include "access/callbacks.h"
#include "access/target.h"
#include "access/xact.h"
#include "segment/census.h"
#include "segment/maintain/bulk_delete.h"
#include "segment/maintain/maintenance.h"
#include "storage/test_point.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* The OIDs of the indexes whose cleanup has been put off, in TopTransactionContext. */
static List *deferred_indexes;

static void
run_deferred_cleanups(XactEvent event, void *argument pg_attribute_unused())
{
	List *indexes = deferred_indexes;
	ListCell *cell;

	deferred_indexes = NIL;
	if (event != XACT_EVENT_PRE_COMMIT)
		return;

	/* By now VACUUM has dropped its snapshot, and the identity of the table's owner. */
	foreach (cell, indexes)
	{
		PushActiveSnapshot(GetTransactionSnapshot());

		GbmTarget target = gbm_target_open(lfirst_oid(cell), AccessShareLock, GBM_NEEDS_NOTHING);

		(void) gbm_maintain_on_vacuum(target.index);
		gbm_target_close(&target);
		PopActiveSnapshot();
	}
}

static void
defer_cleanup(Relation index)
{
	static bool is_registered;

	/* No query reads what a failed concurrent build has left, and it cannot be a GbmTarget. */
	if (!index->rd_index->indisvalid)
		return;
	if (!is_registered)
		RegisterXactCallback(run_deferred_cleanups, NULL);
	is_registered = true;

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	deferred_indexes = lappend_oid(deferred_indexes, RelationGetRelid(index));
	MemoryContextSwitchTo(caller);
}

IndexBulkDeleteResult *
gbm_vacuum_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
                  IndexBulkDeleteCallback is_dead, void *argument)
{
	if (!stats)
		stats = palloc0(sizeof(IndexBulkDeleteResult));
	stats->tuples_removed += (double) gbm_bulk_delete(info->index, is_dead, argument);
	return stats;
}

IndexBulkDeleteResult *
gbm_vacuum_cleanup(IndexVacuumInfo *info, IndexBulkDeleteResult *stats)
{
	bool flushed = false;

	if (info->analyze_only)
		return stats;
	if (!stats)
		stats = palloc0(sizeof(IndexBulkDeleteResult));

	gbm_test_point("vacuum_cleanup");
	if (gbm_subtransaction_may_start())
		flushed = gbm_maintain_on_vacuum(info->index);
	else
		defer_cleanup(info->index);

	GbmCensus census = gbm_census(info->index);

	stats->num_pages = census.pages;
	stats->pages_deleted = census.free_pages;
	stats->pages_free = census.free_pages;

	/* The count leaves out pending rows. */
	stats->num_index_tuples = (double) census.segment_rows;
	stats->estimated_count = !flushed && census.pending_pages > 0;
	return stats;
}
