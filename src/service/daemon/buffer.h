/*
 * buffer.h
 *	  Memory that a connection keeps between calls, so that a usual call allocates nothing.
 */
#ifndef GBM_BUFFER_H
#define GBM_BUFFER_H

#include <stdbool.h>
#include <stdlib.h>

/* A buffer of which more than this was written is not kept. */
#define GBM_BUFFER_KEEP_BYTES ((size_t) 4 << 20)

typedef struct GbmBuffer
{
	void *memory;
	size_t nbytes;
} GbmBuffer;

static inline void
gbm_buffer_free(GbmBuffer *buffer)
{
	free(buffer->memory);
	*buffer = (GbmBuffer){NULL, 0};
}

/* Returns room for nbytes, or NULL.  The contents are lost. */
static inline void *
gbm_buffer_reserve(GbmBuffer *buffer, size_t nbytes)
{
	if (buffer->memory == NULL || nbytes > buffer->nbytes)
	{
		gbm_buffer_free(buffer);
		buffer->nbytes = nbytes + nbytes / 4 + 64;
		buffer->memory = malloc(buffer->nbytes);
	}
	return buffer->memory;
}

/* Ends a use of the buffer.  Pages that were never written cost nothing to keep. */
static inline void
gbm_buffer_retire(GbmBuffer *buffer, size_t written_bytes)
{
	if (written_bytes > GBM_BUFFER_KEEP_BYTES)
		gbm_buffer_free(buffer);
}

#endif
