/*
 * spool.h
 *	  Byte streams that share a memory allowance and, beyond it, one temporary file.
 *
 * Streams grow side by side, and can be read from any offset, as often as needed.
 */
#ifndef GBM_SPOOL_H
#define GBM_SPOOL_H

#include "nodes/pg_list.h"

typedef struct GbmSpool GbmSpool;

typedef struct GbmStream
{
	char *next; /* in the tail */
	char *end;
	char *tail;   /* the chunk that is being filled */
	List *chunks; /* the full ones */
	GbmSpool *spool;
} GbmStream;

/* Its stream must not grow while it is open. */
typedef struct GbmStreamCursor
{
	const char *next; /* the bytes that are at hand */
	const char *end;
	uint64 end_offset;
	const GbmStream *stream;
	char *buffer; /* for a chunk from the file */
} GbmStreamCursor;

/*
 * The spool lives in CurrentMemoryContext.  Its allowance includes a chunk for each of so many
 * streams and for one cursor.  Any further ones take up to 32 kB each.
 */
extern GbmSpool *gbm_spool_create(int nstreams, size_t memory_bytes);

/* One whose full chunks all go to the file. */
extern GbmSpool *gbm_spool_create_on_disk(void);

/* Drops the streams, and keeps the file and most of the memory for the next ones. */
extern void gbm_spool_reset(GbmSpool *spool);

/* Removes the file. */
extern void gbm_spool_close(GbmSpool *spool);

extern GbmStream *gbm_stream_create(GbmSpool *spool);
extern uint64 gbm_stream_length(const GbmStream *stream);

extern void gbm_stream_open(GbmStreamCursor *cursor, const GbmStream *stream, uint64 offset);
extern void gbm_stream_close(GbmStreamCursor *cursor);

/* Reads some bytes without a cursor. */
extern void gbm_stream_read_at(const GbmStream *stream, uint64 offset, void *bytes, size_t nbytes);

extern void gbm_stream_write_across(GbmStream *stream, const void *bytes, size_t nbytes);
extern void gbm_stream_read_across(GbmStreamCursor *cursor, void *bytes, size_t nbytes);

static inline void
gbm_stream_write(GbmStream *stream, const void *bytes, size_t nbytes)
{
	char *next = stream->next;

	if (unlikely(nbytes > (size_t) (stream->end - next)))
	{
		gbm_stream_write_across(stream, bytes, nbytes);
		return;
	}
	memcpy(next, bytes, nbytes);
	stream->next = next + nbytes;
}

static inline void
gbm_stream_read(GbmStreamCursor *cursor, void *bytes, size_t nbytes)
{
	const char *next = cursor->next;

	if (unlikely(nbytes > (size_t) (cursor->end - next)))
	{
		gbm_stream_read_across(cursor, bytes, nbytes);
		return;
	}
	memcpy(bytes, next, nbytes);
	cursor->next = next + nbytes;
}

#endif
