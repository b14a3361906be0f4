/*
 * heap.c
 *	  What the CPU engine does in heap space: block sets, masks and lists of TIDs.
 */
#include "engine/cpu/heap.h"

#include "engine/cpu/locate.h"

#define MASK_BYTES (1u << 20)

/* The first block of the window's set in [block, last_block], or GBM_NONE. */
static uint32_t
next_in_set(GbmEvaluation *ev, uint32_t block, uint32_t last_block)
{
	const GbmRequest *request = ev->request;
	const GbmHeapWindow *window = &request->windows[ev->task->window];
	uint64_t base = window->first_set_block;
	uint64_t bit = GBM_MAX(block, base) - base;

	while (bit / 64 < window->nblock_words && base + bit <= last_block)
	{
		uint64_t rest = request->block_words[window->first_block_word + bit / 64] >> (bit % 64);

		gbm_cpu_work(&ev->call, 1);
		if (rest != 0)
		{
			bit += (uint64_t) __builtin_ctzll(rest);
			return base + bit <= last_block ? (uint32_t) (base + bit) : GBM_NONE;
		}
		bit += 64 - bit % 64;
	}
	return GBM_NONE;
}

/* Goes by the set, which is usually small, and not by the rows. */
void
gbm_heap_filter_blocks(GbmEvaluation *ev, GbmTile rows)
{
	if (next_in_set(ev, ev->task->first_block, ev->task->last_block) == GBM_NONE)
	{
		gbm_tile_clear(rows);
		return;
	}

	uint32_t last_position = GBM_MIN(gbm_tile_end(rows) * GBM_GROUP_BITS, ev->task->nrows) - 1;
	uint32_t last_block = gbm_locate_position(ev, last_position).block;
	uint32_t block = gbm_locate_position(ev, rows.first * GBM_GROUP_BITS).block;
	GbmTile in_set = gbm_tile_take(ev, rows);

	gbm_tile_clear(in_set);
	while ((block = next_in_set(ev, block, last_block)) != GBM_NONE)
	{
		GbmBlockRows found = gbm_locate_block(ev, block);

		if (found.block == block)
		{
			gbm_tile_set_range(in_set, found.first_position, found.end_position);
			block++;
		}
		else
			block = found.block;
	}
	gbm_tile_keep(ev, rows, in_set.groups, true);
	gbm_tile_give(ev, in_set);
}

static void
allocate_masks(GbmEvaluation *ev)
{
	const GbmRequestHeader *header = &ev->request->header;
	GbmMasks *masks = &ev->masks;
	uint32_t max_offset = 1;
	uint32_t max_blocks = 1;
	uint32_t nmasks = 1;

	for (uint32_t i = 0; i < header->nwindows; i++)
		nmasks = GBM_MAX(nmasks, ev->request->windows[i].nmasks);
	for (uint32_t i = 0; i < header->ntasks; i++)
	{
		const GbmTask *task = &ev->request->tasks[i];

		max_offset = GBM_MAX(max_offset, task->max_offset);
		max_blocks = GBM_MAX(max_blocks, task->last_block - task->first_block + 1);
	}
	masks->block_words = (max_offset + 31) / 32;

	size_t block_bytes = sizeof(uint32_t) * nmasks * masks->block_words;

	masks->max_blocks = (uint32_t) GBM_MIN(max_blocks, MASK_BYTES / block_bytes);
	masks->words = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, masks->max_blocks * block_bytes);
}

uint32_t
gbm_heap_clear_masks(GbmEvaluation *ev, uint32_t first_block, uint32_t end_block)
{
	GbmMasks *masks = &ev->masks;

	if (masks->words == NULL)
		allocate_masks(ev);
	masks->first_block = first_block;
	masks->nblocks = GBM_MIN(end_block - first_block, masks->max_blocks);

	size_t nmasks = ev->request->windows[ev->task->window].nmasks;
	size_t nwords = nmasks * masks->nblocks * masks->block_words;

	memset(masks->words, 0, nwords * sizeof(uint32_t));
	gbm_cpu_work(&ev->call, nwords / 8);
	return first_block + masks->nblocks;
}

/* The word of the mask that has the TID's bit. */
static inline uint32_t *
mask_word(GbmEvaluation *ev, const GbmMasks *masks, uint32_t mask, uint32_t block, uint32_t offset)
{
	if (block - masks->first_block >= masks->nblocks)
		gbm_cpu_fail(&ev->call, GBM_CORRUPT, "a row map's blocks are out of order");
	return &masks->words[(mask * masks->nblocks + block - masks->first_block) * masks->block_words +
	                     (offset - 1) / 32];
}

void
gbm_heap_scatter(GbmEvaluation *ev, uint32_t mask, GbmTile rows)
{
	const GbmMasks masks = ev->masks;
	GbmRowWalk walk = {.tile = rows};
	GbmBlockRows current = {0};

	while (gbm_walk_next(&walk))
	{
		uint32_t offset = gbm_locate_offset(ev, &current, gbm_walk_position(&walk));

		*mask_word(ev, &masks, mask, current.block, offset) |= 1u << ((offset - 1) % 32);
	}
	gbm_cpu_work(&ev->call, (uint64_t) rows.ngroups * 8);
}

void
gbm_heap_filter_mask(GbmEvaluation *ev, uint32_t mask, GbmTile rows)
{
	const GbmMasks masks = ev->masks;
	GbmRowWalk walk = {.tile = rows};
	GbmBlockRows current = {0};

	while (gbm_walk_next(&walk))
	{
		uint32_t offset = gbm_locate_offset(ev, &current, gbm_walk_position(&walk));
		uint32_t word = *mask_word(ev, &masks, mask, current.block, offset);

		gbm_walk_keep(&walk, (word >> ((offset - 1) % 32)) & 1);
	}
	gbm_cpu_work(&ev->call, (uint64_t) rows.ngroups * 8);
}

void
gbm_heap_list_tids(GbmEvaluation *ev, GbmTile rows, GbmTid *tids)
{
	GbmRowWalk walk = {.tile = rows};
	GbmBlockRows current = {0};

	while (gbm_walk_next(&walk))
	{
		uint32_t offset = gbm_locate_offset(ev, &current, gbm_walk_position(&walk));

		*tids++ = GBM_TID(current.block, offset);
	}
	gbm_cpu_work(&ev->call, (uint64_t) rows.ngroups * 8);
}
