/*
 * locate.h
 *	  Going between positions and TIDs, through the current task's row map.
 */
#ifndef GBM_CPU_LOCATE_H
#define GBM_CPU_LOCATE_H

#include "engine/cpu/tile.h"

/* The rows of one heap block.  All zeros is a block before every position. */
typedef struct GbmBlockRows
{
	uint32_t block; /* within the task's */
	uint32_t first_position;
	uint32_t end_position;
	const uint16_t *offsets; /* NULL if they are consecutive; valid until the next look-up */
} GbmBlockRows;

/* The block that has this position, which must be below the task's nrows. */
extern GbmBlockRows gbm_locate_position(GbmEvaluation *ev, uint32_t position);

/*
 * The first block with rows at or after this one, without its offsets.  If there is none, it has
 * the number UINT32_MAX and starts at the task's nrows.
 */
extern GbmBlockRows gbm_locate_block(GbmEvaluation *ev, uint32_t block);

/* For ascending positions: moves *current to the position's block, and returns the offset. */
static inline uint32_t
gbm_locate_offset(GbmEvaluation *ev, GbmBlockRows *current, uint32_t position)
{
	if (position >= current->end_position)
		*current = gbm_locate_position(ev, position);

	uint32_t index = position - current->first_position;
	uint32_t offset = current->offsets != NULL ? current->offsets[index] : index + 1;

	if (offset == 0 || offset > ev->task->max_offset)
		gbm_cpu_fail(&ev->call, GBM_CORRUPT, "a row map has an invalid offset");
	return offset;
}

#endif
