/*
 * batch.h
 *	  Gathers segments of the driver into one request, and has an engine evaluate it.
 *
 * A batch lives within one attempt of its reader.  From its beginning to its end, a memory context
 * of its own is the current one.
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
	GbmRequestParts parts;
	MemoryContext caller;
	GbmSelection selection;
	GbmWindow span; /* of its tasks */
	GbmProgramWriter programs;
} GbmBatch;

extern GbmBatch *gbm_batch_begin(GbmReader *reader, const GbmSelection *selection);

/*
 * Adds a task for a segment of the driver, and leaves it as the current one of batch->parts.  NULL
 * if none of its rows can be selected.  The pointer lasts until the next call.
 */
extern GbmTask *gbm_batch_add(GbmBatch *batch, int segment);

/* Is it large enough to run now? */
extern bool gbm_batch_is_full(const GbmBatch *batch);

/*
 * The caller has filled in batch->parts.header: the output before adding tasks, and by now the
 * capacity and the number of axes and measures.  An empty batch does nothing.  Check the reader
 * afterwards.
 */
extern void gbm_batch_run(GbmBatch *batch, GbmResult *result);

extern void gbm_batch_end(GbmBatch *batch);

static inline GbmWindow
gbm_segment_blocks(const GbmSegment *segment)
{
	return (GbmWindow){segment->first_block, segment->last_block + 1};
}

#endif
