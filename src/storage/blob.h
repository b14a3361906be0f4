/*
 * blob.h
 *	  Reading blobs: bytes that never change, kept in index pages.
 *
 * Blobs that live and die together lie back to back in one bundle, which is a list of page extents.
 * Each page names its bundle and its place there, and each read checks both.  So a reader needs no
 * lock against maintenance: it gets the right bytes, or learns that they are gone.
 */
#ifndef GBM_BLOB_H
#define GBM_BLOB_H

#include "engine/format.h"
#include "storage/block.h"
#include "utils/relcache.h"

typedef struct GbmExtent
{
	BlockNumber first_block;
	uint32 first_page; /* how many of the bundle's pages come before this extent */
} GbmExtent;

typedef struct GbmBundle
{
	GbmBlobId id; /* random */
	uint64 nbytes;
	uint32 nextents;
	const GbmExtent *extents;
} GbmBundle;

typedef struct GbmBlob
{
	const GbmBundle *bundle;
	uint64 offset; /* in the bundle */
	uint64 nbytes; /* 0 if there is no such blob */
} GbmBlob;

static inline GbmBlobId
gbm_blob_id(const GbmBlob *blob)
{
	return (GbmBlobId){blob->bundle->id.high, blob->bundle->id.low + blob->offset};
}

/*
 * Copies part of a blob.  False if a page has another owner by now.  Raises index_corrupted for a
 * damaged page, or a part outside the blob.  Leaves no pin.
 */
extern bool gbm_blob_read(Relation index, const GbmBlob *blob, uint64 offset, size_t nbytes,
                          void *destination);

#endif
