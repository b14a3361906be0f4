/*
 * directory_cache.h
 *	  Decoded directories, which a backend keeps from one query to the next.
 *
 * Nothing is ever invalidated.  Every directory has a random id, and the caller has just read the
 * current one from the metapage.  So a copy with that id is right, whatever has happened to the
 * index meanwhile: maintenance, REINDEX, TRUNCATE, a rollback, or replay on a standby.
 */
#ifndef GBM_DIRECTORY_CACHE_H
#define GBM_DIRECTORY_CACHE_H

#include "segment/directory.h"

/*
 * The directory that the metapage described, or NULL if its pages were reused before they could be
 * read.  It stays as it is until CurrentMemoryContext is reset, even if the index gets a newer one.
 * Other views share it, so nothing in it may be changed.
 */
extern const GbmDirectory *gbm_directory_borrow(Relation index, const GbmMeta *meta);

#endif
