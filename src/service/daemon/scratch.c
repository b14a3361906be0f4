/*
 * scratch.c
 *	  Counts what the CPU engine allocates against the host's limit.
 */
#include "service/daemon/scratch.h"

#include <stdlib.h>

#include "engine/huge_pages.h"
#include "service/protocol/clock.h"

#define LARGE_BYTES (UINT64_C(16) << 20)
#define SPARE_NS (10 * GBM_NS_PER_S)

struct GbmScratchBlock
{
	uint64_t nbytes;
	uint64_t memory[];
};

static void
free_block(GbmScratch *scratch, GbmScratchBlock *block)
{
	if (block == NULL)
		return;
	scratch->held_bytes -= block->nbytes;
	free(block);
}

static GbmScratchBlock *
new_block(GbmScratch *scratch, size_t nbytes)
{
	GbmScratchBlock *block = NULL;

	scratch->held_bytes += nbytes;
	if (scratch->held_bytes > scratch->allowed_bytes)
		free_block(scratch, atomic_exchange(&scratch->spare, NULL));
	if (scratch->held_bytes <= scratch->allowed_bytes)
		block = malloc(sizeof(GbmScratchBlock) + nbytes);
	if (block == NULL)
	{
		scratch->held_bytes -= nbytes;
		return NULL;
	}
	gbm_ask_for_huge_pages(block->memory, nbytes);
	block->nbytes = nbytes;
	return block;
}

void *
gbm_scratch_allocate(GbmScratch *scratch, size_t nbytes)
{
	GbmScratchBlock *block = nbytes >= LARGE_BYTES ? atomic_exchange(&scratch->spare, NULL) : NULL;

	/* One that is far too large would keep others from their memory. */
	if (block == NULL || block->nbytes < nbytes || block->nbytes / 2 > nbytes)
	{
		free_block(scratch, block);
		block = new_block(scratch, nbytes);
	}
	return block != NULL ? block->memory : NULL;
}

void
gbm_scratch_release(GbmScratch *scratch, void *memory)
{
	GbmScratchBlock *block =
		(GbmScratchBlock *) ((char *) memory - offsetof(GbmScratchBlock, memory));

	if (block->nbytes >= LARGE_BYTES)
	{
		scratch->spared_ns = gbm_clock_ns();
		block = atomic_exchange(&scratch->spare, block);
	}
	free_block(scratch, block);
}

void
gbm_scratch_tidy(GbmScratch *scratch)
{
	if (gbm_clock_ns() > scratch->spared_ns + SPARE_NS ||
	    scratch->held_bytes > scratch->allowed_bytes)
		free_block(scratch, atomic_exchange(&scratch->spare, NULL));
}
