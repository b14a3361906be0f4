/*
 * spool.h
 *	  Byte streams that share a memory allowance and, beyond it, one temporary file.
 *
 * Streams are written side by side, then read one at a time, then reset together.
 */
#ifndef GBM_SPOOL_H
#define GBM_SPOOL_H

typedef struct GbmSpool GbmSpool;
typedef struct GbmChunk GbmChunk;

typedef struct GbmStream
{
	char *next; /* in the buffer that is being written or read */
	char *end;
	GbmSpool *spool;
	GbmChunk *first; /* full chunks */
	GbmChunk *last;
	char *tail;     /* the chunk that is being filled */
	char *tail_end; /* while reading: the end of its bytes */
} GbmStream;

/* Everything lives in CurrentMemoryContext. */
extern GbmSpool *gbm_spool_create(int nstreams, size_t memory_bytes);
extern GbmStream *gbm_spool_streams(GbmSpool *spool);

/* Empties the streams, and keeps the memory and the file for their next use. */
extern void gbm_spool_reset(GbmSpool *spool);

/* Removes the file. */
extern void gbm_spool_close(GbmSpool *spool);

/* Ends the writing of a stream, and starts its reading. */
extern void gbm_stream_rewind(GbmStream *stream);

extern void gbm_stream_write_across(GbmStream *stream, const void *bytes, size_t nbytes);
extern void gbm_stream_read_across(GbmStream *stream, void *bytes, size_t nbytes);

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
gbm_stream_read(GbmStream *stream, void *bytes, size_t nbytes)
{
	char *next = stream->next;

	if (unlikely(nbytes > (size_t) (stream->end - next)))
	{
		gbm_stream_read_across(stream, bytes, nbytes);
		return;
	}
	memcpy(bytes, next, nbytes);
	stream->next = next + nbytes;
}

#endif
