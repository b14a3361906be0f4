/*
 * build_pages.h
 *	  Reading a build's rows a heap page at a time, where nothing about the page is in doubt.
 */
#ifndef GBM_BUILD_PAGES_H
#define GBM_BUILD_PAGES_H

#include "nodes/execnodes.h"
#include "segment/build/builder.h"

typedef struct GbmPageReader GbmPageReader;

/* NULL for an index with expressions or a predicate, whose rows need the executor. */
extern GbmPageReader *gbm_page_reader_begin(Relation heap, Relation index, const IndexInfo *info);
extern void gbm_page_reader_end(GbmPageReader *reader);

/* Chooses the blocks that the next reads take in turn. */
extern void gbm_page_reader_seek(GbmPageReader *reader, BlockNumber first, BlockNumber end);

/*
 * Returns the rows that PostgreSQL's scan for a build would give for the next block, in order of
 * TID.  They last until the next call.  NULL if the block must be left to that scan.
 */
extern const GbmRowBatch *gbm_page_reader_read(GbmPageReader *reader);

#endif
