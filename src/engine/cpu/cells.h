/*
 * cells.h
 *	  GBM_OUTPUT_CELLS: adding the current task's matches to counts and summaries.
 */
#ifndef GBM_CPU_CELLS_H
#define GBM_CPU_CELLS_H

#include "engine/cpu/tile.h"

typedef struct GbmCells GbmCells;

extern GbmCells *gbm_cells_prepare(GbmEvaluation *ev);

/* The rows are trimmed and not empty. */
extern void gbm_cells_add(GbmEvaluation *ev, GbmCells *cells, GbmTile rows);

#endif
