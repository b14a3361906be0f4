/*
 * blob_cursor.h
 *	  Reading a blob from some offset onwards, a few bytes at a time, in bounded memory.
 */
#ifndef GBM_BLOB_CURSOR_H
#define GBM_BLOB_CURSOR_H

#include "storage/blob.h"

typedef struct GbmBlobCursor
{
	Relation index;
	const GbmBlob *blob;
	uint64 offset; /* of the first byte that is not buffered */
	uint32 next;
	uint32 end;
	char buffer[BLCKSZ];
} GbmBlobCursor;

extern void gbm_blob_cursor_open(GbmBlobCursor *cursor, Relation index, const GbmBlob *blob,
                                 uint64 offset);

/* Does what gbm_blob_cursor_read() does, refilling the buffer as needed.  NULL skips the bytes. */
extern bool gbm_blob_cursor_copy(GbmBlobCursor *cursor, void *destination, size_t nbytes);

/* Copies the next bytes.  Returns false, or raises an error, where gbm_blob_read() would. */
static inline bool
gbm_blob_cursor_read(GbmBlobCursor *cursor, void *destination, size_t nbytes)
{
	if (unlikely(nbytes > cursor->end - cursor->next))
		return gbm_blob_cursor_copy(cursor, destination, nbytes);
	memcpy(destination, cursor->buffer + cursor->next, nbytes);
	cursor->next += nbytes;
	return true;
}

#endif
