/*
 * bundle.c
 *	  Allocates a bundle's extents and fills their pages.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/bundle.h"
#include "storage/free_space.h"
#include "storage/test_point.h"
#include "utils/rel.h"

#define PAGES_BETWEEN_DRAINS 32

/* Bytes are buffered so that each allocation asks for exactly the pages that it fills. */
struct GbmBundleWriter
{
	Relation index;
	GbmBundle *bundle;
	GbmExtent *extents;
	uint32 npages; /* written so far */
	uint64 blob_start;
	size_t buffered;
	size_t capacity; /* a whole number of payloads */
	char buffer[FLEXIBLE_ARRAY_MEMBER];
};

static GbmRun
allocate(Relation index, uint32 min_pages, uint32 max_pages)
{
	GbmMetaEdit edit;

	gbm_meta_edit_begin(index, &edit);
	GbmRun run = gbm_space_take(&edit, min_pages, max_pages);
	edit.meta->may_have_orphans = true;
	gbm_meta_edit_finish(&edit);

	gbm_file_extend(index, run.first_block + run.npages);
	gbm_test_point("pages_allocated");
	return run;
}

/*
 * Once the WAL buffers are full, every process queues for a lock in order to write a single page of
 * them.  So wake the WAL writer, and if that has fallen behind, write them all at once.
 */
static void
drain_wal(void)
{
	uint64 half_bytes = (uint64) XLOGbuffers * XLOG_BLCKSZ / 2;

	if (XactLastRecEnd > GetFlushRecPtr(NULL) + half_bytes)
		XLogFlush(XactLastRecEnd);
	else
		XLogSetAsyncXactLSN(XactLastRecEnd);
}

/* Returns how many of the bytes the run took. */
static size_t
fill_run(Relation index, GbmRun run, GbmBlobId id, uint32 ordinal, const char *bytes, size_t nbytes)
{
	size_t done = 0;

	for (uint32 i = 0; i < run.npages; i++)
	{
		GbmPageTrailer trailer = {.owner = id, .ordinal = ordinal + i, .next = InvalidBlockNumber};
		size_t part = Min(nbytes - done, GBM_PAYLOAD_BYTES);

		CHECK_FOR_INTERRUPTS();
		gbm_page_write(index, run.first_block + i, &trailer, bytes + done, part);
		done += part;
		if ((ordinal + i + 1) % PAGES_BETWEEN_DRAINS == 0 && RelationNeedsWAL(index))
			drain_wal();
	}
	return done;
}

static void
add_extent(GbmBundleWriter *writer, BlockNumber first_block)
{
	GbmBundle *bundle = writer->bundle;

	if (bundle->nextents > 0)
	{
		GbmExtent last = writer->extents[bundle->nextents - 1];

		if (last.first_block + (writer->npages - last.first_page) == first_block)
			return;
		writer->extents = repalloc(writer->extents, (bundle->nextents + 1) * sizeof(GbmExtent));
	}
	writer->extents[bundle->nextents++] = (GbmExtent){first_block, writer->npages};
	bundle->extents = writer->extents;
}

static void
write_buffer(GbmBundleWriter *writer)
{
	for (size_t done = 0; done < writer->buffered;)
	{
		size_t left = writer->buffered - done;
		GbmRun run = allocate(writer->index, 1, gbm_pages_for(left));

		done += fill_run(writer->index, run, writer->bundle->id, writer->npages,
		                 writer->buffer + done, left);
		add_extent(writer, run.first_block);
		writer->npages += run.npages;
	}
	writer->buffered = 0;
}

GbmBundleWriter *
gbm_bundle_begin(Relation index, GbmBlobId id, size_t buffer_bytes)
{
	size_t capacity = Max(buffer_bytes / GBM_PAYLOAD_BYTES, 1) * GBM_PAYLOAD_BYTES;
	GbmBundleWriter *writer = palloc(offsetof(GbmBundleWriter, buffer) + capacity);

	memset(writer, 0, offsetof(GbmBundleWriter, buffer));
	writer->index = index;
	writer->capacity = capacity;
	writer->extents = palloc(sizeof(GbmExtent));
	writer->bundle = palloc0(sizeof(GbmBundle));
	writer->bundle->id = id;
	return writer;
}

void
gbm_bundle_write(GbmBundleWriter *writer, const void *bytes, size_t nbytes)
{
	for (size_t done = 0; done < nbytes;)
	{
		size_t part = Min(nbytes - done, writer->capacity - writer->buffered);

		memcpy(writer->buffer + writer->buffered, (const char *) bytes + done, part);
		writer->buffered += part;
		done += part;
		if (writer->buffered == writer->capacity)
			write_buffer(writer);
	}
	writer->bundle->nbytes += nbytes;
}

GbmBlob
gbm_bundle_end_blob(GbmBundleWriter *writer)
{
	GbmBlob blob = {writer->bundle, writer->blob_start,
	                writer->bundle->nbytes - writer->blob_start};

	writer->blob_start = writer->bundle->nbytes;
	return blob;
}

void
gbm_bundle_finish(GbmBundleWriter *writer)
{
	write_buffer(writer);
	pfree(writer);
}

BlockNumber
gbm_bundle_write_run(Relation index, GbmBlobId id, const char *bytes, size_t nbytes)
{
	uint32 npages = gbm_pages_for(nbytes);
	GbmRun run = allocate(index, npages, npages);

	fill_run(index, run, id, 0, bytes, nbytes);
	return run.first_block;
}
