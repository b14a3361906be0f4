/*
 * free_space.h
 *	  The free list: runs of blocks, kept in the metapage.
 *
 * Freeing a page does not touch it, so a reader that still wants it finds it intact until it is
 * overwritten.  The list has a fixed size.  A run that does not fit becomes an orphan, like the
 * pages of a failed writer, until the list is rebuilt from what is reachable.
 */
#ifndef GBM_FREE_SPACE_H
#define GBM_FREE_SPACE_H

#include "storage/blob.h"
#include "storage/meta.h"

/* A growing list, which starts zeroed and allocates in the context of its first use. */
typedef struct GbmRuns
{
	GbmRun *runs;
	uint32 count;
	uint32 capacity;
} GbmRuns;

extern void gbm_runs_add(GbmRuns *list, BlockNumber first_block, uint32 npages);
extern void gbm_runs_add_bundle(GbmRuns *list, const GbmBundle *bundle);

/* Sorts the runs.  Raises index_corrupted if two overlap, or one lies outside the index. */
extern void gbm_runs_sort(Relation index, GbmRuns *list, BlockNumber end_block);

/* Takes from min_pages to max_pages consecutive blocks.  The file may not reach them yet. */
extern GbmRun gbm_space_take(GbmMetaEdit *edit, uint32 min_pages, uint32 max_pages);

extern void gbm_space_give(GbmMetaEdit *edit, const GbmRuns *freed);

/* Makes every block free that is not in use.  No writer may hold unpublished pages. */
extern void gbm_space_rebuild(GbmMetaEdit *edit, GbmRuns *in_use);

#endif
