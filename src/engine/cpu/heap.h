/*
 * heap.h
 *	  What the CPU engine does in heap space: block sets, masks and lists of TIDs.
 */
#ifndef GBM_CPU_HEAP_H
#define GBM_CPU_HEAP_H

#include "engine/cpu/tile.h"

/* GBM_OP_BLOCKS.  The rows are trimmed and not empty. */
extern void gbm_heap_filter_blocks(GbmEvaluation *ev, GbmTile rows);

/*
 * Clears the masks for the blocks from first_block, and returns where they end: at end_block, or
 * sooner to bound their memory.  Until the next call, tasks must keep to those blocks.
 */
extern uint32_t gbm_heap_clear_masks(GbmEvaluation *ev, uint32_t first_block, uint32_t end_block);

extern void gbm_heap_scatter(GbmEvaluation *ev, uint32_t mask, GbmTile rows);
extern void gbm_heap_filter_mask(GbmEvaluation *ev, uint32_t mask, GbmTile rows);

extern void gbm_heap_list_tids(GbmEvaluation *ev, GbmTile rows, GbmTid *tids);

#endif
