/*
 * spool.c
 *	  Keeps streams' chunks in memory while there is room, and in a file afterwards.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "segment/build/spool.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#define MIN_CHUNK_BYTES 1024
#define MAX_CHUNK_BYTES (32 * 1024)

struct GbmChunk
{
	GbmChunk *next;
	char *bytes; /* or NULL, and then the chunk is here in the file: */
	int file_number;
	off_t file_offset;
};

struct GbmSpool
{
	MemoryContext context;
	MemoryContext chunk_context; /* of the GbmChunks, not of their bytes */
	size_t chunk_bytes;
	int64 max_buffers;
	List *buffers; /* for full chunks */
	int nbusy;
	char *read_buffer;
	BufFile *file;
	int nstreams;
	GbmStream streams[FLEXIBLE_ARRAY_MEMBER];
};

static void
start_writing(GbmStream *stream, char *buffer)
{
	stream->tail = buffer;
	stream->next = buffer;
	stream->end = buffer + stream->spool->chunk_bytes;
}

GbmSpool *
gbm_spool_create(int nstreams, size_t memory_bytes)
{
	GbmSpool *spool = palloc0(offsetof(GbmSpool, streams) + nstreams * sizeof(GbmStream));
	size_t share = memory_bytes / (nstreams + 1);

	spool->context = CurrentMemoryContext;
	spool->chunk_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap chunks", ALLOCSET_SMALL_SIZES);
	spool->chunk_bytes = Max(MIN_CHUNK_BYTES, Min(share, MAX_CHUNK_BYTES));
	spool->max_buffers = (int64) (memory_bytes / spool->chunk_bytes) - (nstreams + 1);
	spool->read_buffer = palloc(spool->chunk_bytes);
	spool->nstreams = nstreams;
	for (int i = 0; i < nstreams; i++)
	{
		spool->streams[i].spool = spool;
		start_writing(&spool->streams[i], palloc(spool->chunk_bytes));
	}
	return spool;
}

GbmStream *
gbm_spool_streams(GbmSpool *spool)
{
	return spool->streams;
}

static void
seek(GbmSpool *spool, int file_number, off_t file_offset)
{
	if (BufFileSeek(spool->file, file_number, file_offset, SEEK_SET) != 0)
		ereport(ERROR, errcode(ERRCODE_IO_ERROR), errmsg("could not seek in temporary file"));
}

void
gbm_spool_reset(GbmSpool *spool)
{
	for (int i = 0; i < spool->nstreams; i++)
	{
		GbmStream *stream = &spool->streams[i];

		stream->first = NULL;
		stream->last = NULL;
		start_writing(stream, stream->tail);
	}
	MemoryContextReset(spool->chunk_context);
	spool->nbusy = 0;
	if (spool->file)
		seek(spool, 0, 0);
}

void
gbm_spool_close(GbmSpool *spool)
{
	if (spool->file)
		BufFileClose(spool->file);
	spool->file = NULL;
}

/* NULL once the allowance is used up. */
static char *
take_buffer(GbmSpool *spool)
{
	if (spool->nbusy == list_length(spool->buffers))
	{
		if (spool->nbusy >= spool->max_buffers)
			return NULL;
		spool->buffers = lappend(spool->buffers, palloc(spool->chunk_bytes));
	}
	return list_nth(spool->buffers, spool->nbusy++);
}

/* The tail stays the stream's own buffer, so that it stays in the processor's cache. */
static void
store_tail(GbmStream *stream)
{
	GbmSpool *spool = stream->spool;
	MemoryContext caller = MemoryContextSwitchTo(spool->context);
	GbmChunk *chunk = MemoryContextAllocZero(spool->chunk_context, sizeof(GbmChunk));

	chunk->bytes = take_buffer(spool);
	if (chunk->bytes)
		memcpy(chunk->bytes, stream->tail, spool->chunk_bytes);
	else
	{
		if (!spool->file)
			spool->file = BufFileCreateTemp(false);
		BufFileTell(spool->file, &chunk->file_number, &chunk->file_offset);
		BufFileWrite(spool->file, stream->tail, spool->chunk_bytes);
	}
	*(stream->last ? &stream->last->next : &stream->first) = chunk;
	stream->last = chunk;
	start_writing(stream, stream->tail);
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

void
gbm_stream_rewind(GbmStream *stream)
{
	stream->tail_end = stream->next;
	stream->end = stream->next;
}

static void
load_next_chunk(GbmStream *stream)
{
	GbmSpool *spool = stream->spool;
	GbmChunk *chunk = stream->first;

	CHECK_FOR_INTERRUPTS();
	if (!chunk)
	{
		if (!stream->tail_end)
			elog(ERROR, "read past the end of a spooled stream");
		stream->next = stream->tail;
		stream->end = stream->tail_end;
		stream->tail_end = NULL;
		return;
	}

	stream->first = chunk->next;
	stream->next = chunk->bytes ? chunk->bytes : spool->read_buffer;
	stream->end = stream->next + spool->chunk_bytes;
	if (chunk->bytes)
		return;
	seek(spool, chunk->file_number, chunk->file_offset);

	size_t nread = BufFileRead(spool->file, spool->read_buffer, spool->chunk_bytes);

	if (nread != spool->chunk_bytes)
		ereport(ERROR, errcode(ERRCODE_IO_ERROR),
		        errmsg("could not read from temporary file: read only %zu of %zu bytes", nread,
		               spool->chunk_bytes));
}

void
gbm_stream_read_across(GbmStream *stream, void *bytes, size_t nbytes)
{
	for (size_t done = 0; done < nbytes;)
	{
		if (stream->next == stream->end)
			load_next_chunk(stream);

		size_t part = Min(nbytes - done, (size_t) (stream->end - stream->next));

		memcpy((char *) bytes + done, stream->next, part);
		stream->next += part;
		done += part;
	}
}
