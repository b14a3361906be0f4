/*
 * blob.c
 *	  Copies bytes out of a bundle's pages.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/blob.h"
#include "storage/page.h"

static BlockNumber
block_of_page(const GbmBundle *bundle, uint32 page)
{
	uint32 low = 0;
	uint32 high = bundle->nextents;

	while (high - low > 1)
	{
		uint32 middle = low + (high - low) / 2;

		if (bundle->extents[middle].first_page <= page)
			low = middle;
		else
			high = middle;
	}
	return bundle->extents[low].first_block + (page - bundle->extents[low].first_page);
}

static bool
read_from_page(Relation index, const GbmBundle *bundle, uint32 ordinal, size_t start, size_t nbytes,
               char *destination)
{
	BlockNumber block = block_of_page(bundle, ordinal);
	Buffer buffer = gbm_page_lock(index, block, BUFFER_LOCK_SHARE);
	Page page = BufferGetPage(buffer);
	bool owned = gbm_page_check(index, buffer, bundle->id, ordinal);

	if (owned)
	{
		if (start + nbytes > gbm_page_payload_bytes(page))
			gbm_corrupted(index, "Block %u holds fewer bytes than it should.", block);
		memcpy(destination, PageGetContents(page) + start, nbytes);
	}
	UnlockReleaseBuffer(buffer);
	return owned;
}

bool
gbm_blob_read(Relation index, const GbmBlob *blob, uint64 offset, size_t nbytes, void *destination)
{
	char *next = destination;

	if (offset > blob->nbytes || nbytes > blob->nbytes - offset)
		gbm_corrupted(index, "A read goes past the end of a blob.");

	offset += blob->offset;
	while (nbytes > 0)
	{
		size_t start = offset % GBM_PAYLOAD_BYTES;
		size_t part = Min(nbytes, GBM_PAYLOAD_BYTES - start);

		CHECK_FOR_INTERRUPTS();
		if (!read_from_page(index, blob->bundle, offset / GBM_PAYLOAD_BYTES, start, part, next))
			return false;
		next += part;
		offset += part;
		nbytes -= part;
	}
	return true;
}
