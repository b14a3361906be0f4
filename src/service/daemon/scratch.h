/*
 * scratch.h
 *	  The memory that engines work in, and its bound.
 */
#ifndef GBM_SCRATCH_H
#define GBM_SCRATCH_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

typedef struct GbmScratchBlock GbmScratchBlock;

/* On a card, what all its engines keep between calls.  On the host, all that they allocate. */
typedef struct GbmScratch
{
	_Atomic uint64_t allowed_bytes;
	_Atomic uint64_t held_bytes;

	/* The host's latest large block, since faulting one in can take longer than using it. */
	_Atomic(GbmScratchBlock *) spare;
	_Atomic uint64_t spared_ns;
} GbmScratch;

/* Memory of the host, aligned to 8 bytes.  NULL if there is none, or it is not allowed. */
extern void *gbm_scratch_allocate(GbmScratch *scratch, size_t nbytes);
extern void gbm_scratch_release(GbmScratch *scratch, void *memory);

/* Frees a spare block that has not been wanted lately, or is no longer allowed. */
extern void gbm_scratch_tidy(GbmScratch *scratch);

#endif
