/*
 * vacuum.c
 *	  VACUUM's two callbacks, and the statistics that they report.
 */
#include "postgres.h"

#include "access/callbacks.h"
#include "segment/maintain/bulk_delete.h"
#include "segment/census.h"
#include "segment/maintain/maintenance.h"
#include "storage/test_point.h"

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
	if (info->analyze_only)
		return stats;
	if (!stats)
		stats = palloc0(sizeof(IndexBulkDeleteResult));

	gbm_test_point("vacuum_cleanup");

	bool flushed = gbm_maintain_on_vacuum(info->index);
	GbmCensus census = gbm_census(info->index);

	stats->num_pages = census.pages;
	stats->pages_deleted = census.free_pages;
	stats->pages_free = census.free_pages;
	stats->num_index_tuples = (double) census.segment_rows;
	stats->estimated_count = !flushed; /* pending rows are not counted */
	return stats;
}
