/*
 * builder.h
 *	  Making segments from rows, for a build or a flush, within a bound on memory.
 */
#ifndef GBM_BUILDER_H
#define GBM_BUILDER_H

#include "nodes/pg_list.h"
#include "segment/build/budget.h"
#include "segment/build/spooled_column.h"
#include "service/client/dispatch.h"

typedef struct GbmBuilder GbmBuilder;

/* Some rows, by column. */
typedef struct GbmRowBatch
{
	uint32 count;
	GbmTid tids[GBM_BATCH_ROWS];
	GbmColumnBatch columns[FLEXIBLE_ARRAY_MEMBER];
} GbmRowBatch;

/* Is told before and after a segment is written. */
typedef void (*GbmCutCallback)(void *argument, bool is_done);

/* An empty batch for the index's columns, in CurrentMemoryContext. */
extern GbmRowBatch *gbm_row_batch_create(Relation index);

/* The segments will be described in CurrentMemoryContext.  The callback may be NULL. */
extern GbmBuilder *gbm_builder_begin(Relation index, size_t memory_bytes, GbmFallback fallback,
                                     GbmCutCallback on_cut, void *argument);

/*
 * These write a segment whenever one is full.  Rows may come in any order, but a segment can be
 * larger than memory only while their heap blocks ascend.
 */
extern void gbm_builder_add(GbmBuilder *builder, GbmTid tid, const Datum *values,
                            const bool *isnull);
extern void gbm_builder_add_batch(GbmBuilder *builder, const GbmRowBatch *batch);

/* Writes the rows so far as a segment, if there are any. */
extern void gbm_builder_cut(GbmBuilder *builder);

/* Cuts, frees the builder, and returns the GbmSegments, which are not yet published. */
extern List *gbm_builder_finish(GbmBuilder *builder);

#endif
