/*
 * builder.h
 *	  Making segments from rows, for a build or a flush, within a bound on memory.
 */
#ifndef GBM_BUILDER_H
#define GBM_BUILDER_H

#include "nodes/pg_list.h"
#include "service/client/dispatch.h"

typedef struct GbmBuilder GbmBuilder;

/* The segments will be described in CurrentMemoryContext. */
extern GbmBuilder *gbm_builder_begin(Relation index, size_t memory_bytes, GbmFallback fallback);

/*
 * Rows may come in any order.  True if the segment is now full, and then it must be cut before the
 * next row.
 */
extern bool gbm_builder_add(GbmBuilder *builder, GbmTid tid, const Datum *values,
                            const bool *isnull);

/* Writes the rows so far as a segment, if there are any. */
extern void gbm_builder_cut(GbmBuilder *builder);

/* Cuts, frees the builder, and returns the GbmSegments, which are not yet published. */
extern List *gbm_builder_finish(GbmBuilder *builder);

#endif
