/*
 * program.h
 *	  Running the current task's program over tiles.
 */
#ifndef GBM_CPU_PROGRAM_H
#define GBM_CPU_PROGRAM_H

#include "engine/cpu/tile.h"

typedef struct GbmStep GbmStep;

/* Reads nothing: each leaf opens its bitmaps when a row first gets to it. */
extern GbmStep *gbm_program_prepare(GbmEvaluation *ev);

/* Clears the rows that fail the program, and returns the rest, trimmed. */
extern GbmTile gbm_program_filter(GbmEvaluation *ev, GbmStep *step, GbmTile rows);

#endif
