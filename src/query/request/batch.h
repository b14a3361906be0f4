/*
 * batch.h
 *	  Adds to a request the tasks that select some rows of one table.
 *
 * A batch's tasks share one window of the request, with its block set and its masks.  A request may
 * have any number of batches open at once.  The request's memory context must be the current one.
 */
#ifndef GBM_BATCH_H
#define GBM_BATCH_H

#include "query/request/program.h"

/* Which rows to evaluate. */
typedef struct GbmSelection
{
	const GbmFilter *filter;
	GbmWindow window;

	/* Unless NULL, this keeps its visible rows, or else the rows on the pages left to the heap. */
	const GbmVisibility *visibility;
	bool wants_heap_blocks;
} GbmSelection;

typedef struct GbmBatch
{
	GbmRequestParts *parts;
	GbmReader *reader;
	GbmSelection selection;
	uint32 window;     /* in the request's windows[] */
	GbmWindow span;    /* of its tasks */
	bool tests_blocks; /* some program reads the block set */
	GbmProgramWriter programs;
} GbmBatch;

extern GbmBatch *gbm_batch_begin(GbmRequestParts *parts, GbmReader *reader,
                                 const GbmSelection *selection);

/*
 * Adds a task for a segment of the driver, as gbm_parts_task() does, and leaves the segment as the
 * request's current one.  NULL if none of its rows can be selected.
 *
 * The source is GBM_NONE, or a task that keeps its matches in that segment.  Its selection must
 * have had the same window and visibility, which are then not applied again.
 */
extern GbmTask *gbm_batch_add(GbmBatch *batch, int segment, uint32 source);

/* Adds the tasks by which other indexes fill the batch's masks, and completes its window. */
extern void gbm_batch_finish(GbmBatch *batch);

#endif
