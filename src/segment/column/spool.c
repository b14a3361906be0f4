/*
 * spool.c
 *	  Keeps streams' chunks in memory while there is room, and in a file afterwards.
 *
 * The file is not a BufFile, which would copy every byte once more, a block at a time.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "engine/huge_pages.h"
#include "miscadmin.h"
#include "segment/column/spool.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#define MIN_CHUNK_BYTES 1024
#define MAX_CHUNK_BYTES (32 * 1024)
#define MAX_BUFFERS_AT_ONCE 1024

#define NO_FILE (-1)

/* Chunks are numbered as they fill.  The first max_buffers are in memory. */
struct GbmSpool
{
	MemoryContext context;
	MemoryContext stream_context;
	size_t chunk_bytes;
	int max_buffers;
	List *buffers;
	int nchunks;
	File file;
};

GbmSpool *
gbm_spool_create(int nstreams, size_t memory_bytes)
{
	GbmSpool *spool = palloc0(sizeof(GbmSpool));
	size_t share = memory_bytes / (nstreams + 1);

	spool->context = CurrentMemoryContext;
	spool->stream_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap streams", ALLOCSET_SMALL_SIZES);
	spool->chunk_bytes = Max(MIN_CHUNK_BYTES, Min(share, MAX_CHUNK_BYTES));
	spool->max_buffers = Max((int) (memory_bytes / spool->chunk_bytes) - (nstreams + 1), 0);
	spool->file = NO_FILE;
	return spool;
}

GbmSpool *
gbm_spool_create_on_disk(void)
{
	return gbm_spool_create(0, MAX_CHUNK_BYTES);
}

void
gbm_spool_reset(GbmSpool *spool)
{
	MemoryContextReset(spool->stream_context);
	spool->nchunks = 0;
}

void
gbm_spool_close(GbmSpool *spool)
{
	if (spool->file != NO_FILE)
		FileClose(spool->file);
	spool->file = NO_FILE;
}

static off_t
file_offset(const GbmSpool *spool, int chunk)
{
	return (off_t) (chunk - spool->max_buffers) * (off_t) spool->chunk_bytes;
}

static void
write_to_file(GbmSpool *spool, int chunk, char *bytes)
{
	if (spool->file == NO_FILE)
	{
		PrepareTempTablespaces();
		spool->file = OpenTemporaryFile(false);
	}
	if (FileWrite(spool->file, bytes, spool->chunk_bytes, file_offset(spool, chunk),
	              WAIT_EVENT_BUFFILE_WRITE) != (int) spool->chunk_bytes)
	{
		if (errno == 0)
			errno = ENOSPC;
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not write to file \"%s\": %m", FilePathName(spool->file)));
	}
}

static void
read_from_file(const GbmSpool *spool, int chunk, size_t skipped_bytes, char *bytes, size_t nbytes)
{
	int nread =
		FileRead(spool->file, bytes, nbytes, file_offset(spool, chunk) + (off_t) skipped_bytes,
	             WAIT_EVENT_BUFFILE_READ);

	if (nread < 0)
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not read file \"%s\": %m", FilePathName(spool->file)));
	if (nread != (int) nbytes)
		ereport(
			ERROR, errcode(ERRCODE_IO_ERROR),
			errmsg("could not read from temporary file: read only %d of %zu bytes", nread, nbytes));
}

GbmStream *
gbm_stream_create(GbmSpool *spool)
{
	GbmStream *stream = MemoryContextAlloc(spool->stream_context, sizeof(GbmStream));
	char *tail = MemoryContextAlloc(spool->stream_context, spool->chunk_bytes);

	*stream = (GbmStream){tail, tail + spool->chunk_bytes, tail, NIL, spool};
	return stream;
}

uint64
gbm_stream_length(const GbmStream *stream)
{
	return list_length(stream->chunks) * (uint64) stream->spool->chunk_bytes +
	       (stream->next - stream->tail);
}

/* Doubles the buffers.  Large blocks of them can have huge pages. */
static void
add_buffers(GbmSpool *spool)
{
	int nbuffers = list_length(spool->buffers);
	int count = Min(Min(nbuffers + 1, MAX_BUFFERS_AT_ONCE), spool->max_buffers - nbuffers);
	char *memory = palloc(count * spool->chunk_bytes);

	gbm_ask_for_huge_pages(memory, count * spool->chunk_bytes);
	for (int i = 0; i < count; i++)
		spool->buffers = lappend(spool->buffers, memory + i * spool->chunk_bytes);
}

/* The tail stays the stream's own buffer, so that it stays in the processor's cache. */
static void
store_tail(GbmStream *stream)
{
	GbmSpool *spool = stream->spool;
	MemoryContext caller = MemoryContextSwitchTo(spool->context);
	int chunk = spool->nchunks++;

	if (chunk >= spool->max_buffers)
		write_to_file(spool, chunk, stream->tail);
	else
	{
		if (chunk == list_length(spool->buffers))
			add_buffers(spool);
		memcpy(list_nth(spool->buffers, chunk), stream->tail, spool->chunk_bytes);
	}
	MemoryContextSwitchTo(spool->stream_context);
	stream->chunks = lappend_int(stream->chunks, chunk);
	stream->next = stream->tail;
	MemoryContextSwitchTo(caller);
}

void
gbm_stream_write_across(GbmStream *stream, const void *bytes, size_t nbytes)
{
	for (size_t done = 0; done < nbytes;)
	{
		if (stream->next == stream->end)
			store_tail(stream);

		size_t part = Min(nbytes - done, (size_t) (stream->end - stream->next));

		memcpy(stream->next, (const char *) bytes + done, part);
		stream->next += part;
		done += part;
	}
}

/* How many of the stream's bytes lie between this offset and the end of its chunk. */
static size_t
bytes_in_chunk(const GbmStream *stream, uint64 offset)
{
	size_t chunk_bytes = stream->spool->chunk_bytes;
	uint64 length = gbm_stream_length(stream);

	if (offset >= length)
		elog(ERROR, "read past the end of a spooled stream");
	return Min(chunk_bytes - offset % chunk_bytes, length - offset);
}

/* Returns where some bytes of one chunk are: in the buffer, if they had to come from the file. */
static const char *
fetch(const GbmStream *stream, uint64 offset, size_t nbytes, char *buffer)
{
	const GbmSpool *spool = stream->spool;
	int place = (int) (offset / spool->chunk_bytes);
	size_t skipped_bytes = offset % spool->chunk_bytes;

	CHECK_FOR_INTERRUPTS();
	if (place == list_length(stream->chunks))
		return stream->tail + skipped_bytes;

	int chunk = list_nth_int(stream->chunks, place);

	if (chunk < spool->max_buffers)
		return (const char *) list_nth(spool->buffers, chunk) + skipped_bytes;
	read_from_file(spool, chunk, skipped_bytes, buffer, nbytes);
	return buffer;
}

void
gbm_stream_read_at(const GbmStream *stream, uint64 offset, void *bytes, size_t nbytes)
{
	for (size_t done = 0; done < nbytes;)
	{
		char *destination = (char *) bytes + done;
		size_t part = Min(nbytes - done, bytes_in_chunk(stream, offset + done));
		const char *found = fetch(stream, offset + done, part, destination);

		if (found != destination)
			memcpy(destination, found, part);
		done += part;
	}
}

void
gbm_stream_open(GbmStreamCursor *cursor, const GbmStream *stream, uint64 offset)
{
	char *buffer = palloc(stream->spool->chunk_bytes);

	*cursor = (GbmStreamCursor){buffer, buffer, offset, stream, buffer};
}

void
gbm_stream_close(GbmStreamCursor *cursor)
{
	pfree(cursor->buffer);
}

static void
refill(GbmStreamCursor *cursor)
{
	size_t nbytes = bytes_in_chunk(cursor->stream, cursor->end_offset);

	cursor->next = fetch(cursor->stream, cursor->end_offset, nbytes, cursor->buffer);
	cursor->end = cursor->next + nbytes;
	cursor->end_offset += nbytes;
}

void
gbm_stream_read_across(GbmStreamCursor *cursor, void *bytes, size_t nbytes)
{
	for (size_t done = 0; done < nbytes;)
	{
		if (cursor->next == cursor->end)
			refill(cursor);

		size_t part = Min(nbytes - done, (size_t) (cursor->end - cursor->next));

		memcpy((char *) bytes + done, cursor->next, part);
		cursor->next += part;
		done += part;
	}
}
