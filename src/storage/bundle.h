/*
 * bundle.h
 *	  Writing blobs, back to back, into the fresh pages of a bundle.
 *
 * Until a metapage record publishes them, the pages are reachable from nowhere.  So the writer must
 * be building the index, or keep the free list from being rebuilt (maintenance_lock.h).
 */
#ifndef GBM_BUNDLE_H
#define GBM_BUNDLE_H

#include "storage/blob.h"

typedef struct GbmBundleWriter GbmBundleWriter;

/* The writer and its bundle live in CurrentMemoryContext.  Larger buffers give longer extents. */
extern GbmBundleWriter *gbm_bundle_begin(Relation index, GbmBlobId id, size_t buffer_bytes);
extern void gbm_bundle_write(GbmBundleWriter *writer, const void *bytes, size_t nbytes);

/* Makes a blob of all that was written since the last one.  It is readable after the finish. */
extern GbmBlob gbm_bundle_end_blob(GbmBundleWriter *writer);

/* Writes the last pages and frees the writer. */
extern void gbm_bundle_finish(GbmBundleWriter *writer);

/* Writes a bundle of at least one byte as a single extent, and returns its first block. */
extern BlockNumber gbm_bundle_write_run(Relation index, GbmBlobId id, const char *bytes,
                                        size_t nbytes);

#endif
