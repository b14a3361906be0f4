/*
 * census.c
 *	  Accounts for every page of an index.
 */
#include "postgres.h"

#include "segment/census.h"
#include "segment/directory.h"
#include "segment/view.h"

static BlockNumber
count_pages(const GbmRuns *list)
{
	BlockNumber npages = 0;

	for (uint32 i = 0; i < list->count; i++)
		npages += list->runs[i].npages;
	return npages;
}

static bool
try_census(GbmView *view, void *argument)
{
	Relation index = view->index;
	GbmCensus *census = argument;
	GbmRun free_runs[GBM_MAX_FREE_RUNS];
	GbmMeta meta;
	GbmDirectory directory;
	GbmRuns known = {0};

	gbm_meta_read_free(index, &meta, free_runs);
	view->directory_id = meta.directory_id;
	*census = (GbmCensus){.pending_pages = meta.pending_pages};
	if (!gbm_directory_read(index, &meta, &directory) ||
	    !gbm_pending_skip(index, &meta, meta.pending_pages, &known))
		return false;

	census->nsegments = directory.nsegments;
	for (int i = 0; i < directory.nsegments; i++)
		census->segment_rows += gbm_segment_live_rows(&directory.segments[i]);
	gbm_directory_blocks(&meta, &directory, &known);
	census->segment_pages = count_pages(&known) - census->pending_pages;

	for (uint32 i = 0; i < meta.nfree; i++)
		gbm_runs_add(&known, free_runs[i].first_block, free_runs[i].npages);
	gbm_runs_sort(index, &known, meta.end_block);
	census->orphaned_pages = meta.end_block - 1 - count_pages(&known);

	BlockNumber file_pages = RelationGetNumberOfBlocks(index);

	census->pages = Max(file_pages, meta.end_block);
	census->free_pages =
		census->pages - 1 - census->segment_pages - census->pending_pages - census->orphaned_pages;
	return true;
}

GbmCensus
gbm_census(Relation index)
{
	GbmCensus census;

	gbm_view_persevere(&(GbmView){.index = index}, try_census, &census);
	return census;
}
