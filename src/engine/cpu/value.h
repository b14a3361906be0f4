/*
 * value.h
 *	  Running a computed column's value program over a piece of a tile.
 */
#ifndef GBM_CPU_VALUE_H
#define GBM_CPU_VALUE_H

#include "engine/cpu/column.h"

typedef struct GbmStep GbmStep;

/*
 * The functions of program.h.  A program's leaves compute values, and a value program's choices run
 * programs, so the one is given the other to call.
 */
struct GbmPrograms
{
	size_t (*bytes)(const GbmEvaluation *ev, uint32_t root);
	GbmStep *(*prepare)(GbmEvaluation *ev, uint32_t root, void *memory);
	GbmTile (*filter)(GbmEvaluation *ev, GbmStep *step, GbmTile rows);
};

/* The most rows that are computed at once. */
static inline uint32_t
gbm_piece_rows(const GbmEvaluation *ev)
{
	return 32 * GBM_MIN(ev->tile_groups, 1024);
}

/*
 * The codes of a piece's rows, of which there are nrows, with GBM_NULL_CODE for NULL.  Like a
 * cursor, the reader only goes forwards.  Give the array back with gbm_values_give().
 */
extern uint64_t *gbm_values_compute(GbmEvaluation *ev, GbmColumnReader *reader, GbmTile piece,
                                    uint32_t nrows);
extern void gbm_values_give(GbmEvaluation *ev, uint64_t *codes);

/* The one stored column on which a computed one depends, in columns[], or else GBM_NONE. */
extern uint32_t gbm_sole_input(const GbmEvaluation *ev, const GbmColumn *column);

/*
 * The column's code for each code of its sole input, and then for NULL.  A stored column is its own
 * input.  That has fewer codes than gbm_piece_rows().  Give the array back with gbm_values_give().
 */
extern uint64_t *gbm_values_tabulate(GbmEvaluation *ev, const GbmColumn *column,
                                     const GbmColumn *input);

#endif
