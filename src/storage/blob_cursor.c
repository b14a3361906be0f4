/*
 * blob_cursor.c
 *	  Refills a blob cursor's buffer.
 */
#include "postgres.h"

#include "storage/blob_cursor.h"

void
gbm_blob_cursor_open(GbmBlobCursor *cursor, Relation index, const GbmBlob *blob, uint64 offset)
{
	cursor->index = index;
	cursor->blob = blob;
	cursor->offset = offset;
	cursor->next = 0;
	cursor->end = 0;
}

static bool
refill(GbmBlobCursor *cursor)
{
	uint64 nbytes = cursor->blob->nbytes;

	/* At the blob's end, ask for a byte anyway, so that gbm_blob_read() reports the corruption. */
	size_t part =
		cursor->offset < nbytes ? Min(nbytes - cursor->offset, sizeof(cursor->buffer)) : 1;

	if (!gbm_blob_read(cursor->index, cursor->blob, cursor->offset, part, cursor->buffer))
		return false;
	cursor->offset += part;
	cursor->next = 0;
	cursor->end = part;
	return true;
}

bool
gbm_blob_cursor_copy(GbmBlobCursor *cursor, void *destination, size_t nbytes)
{
	for (size_t done = 0; done < nbytes;)
	{
		if (cursor->next == cursor->end && !refill(cursor))
			return false;

		size_t part = Min(nbytes - done, cursor->end - cursor->next);

		if (destination)
			memcpy((char *) destination + done, cursor->buffer + cursor->next, part);
		cursor->next += part;
		done += part;
	}
	return true;
}
