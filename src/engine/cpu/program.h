/*
 * program.h
 *	  Running a program over the current task's tiles.
 */
#ifndef GBM_CPU_PROGRAM_H
#define GBM_CPU_PROGRAM_H

#include "engine/cpu/value.h"

/*
 * Prepares the program at nodes[root], in memory of gbm_program_bytes().  It reads nothing: each
 * leaf opens its bitmaps when a row first gets to it.
 */
extern size_t gbm_program_bytes(const GbmEvaluation *ev, uint32_t root);
extern GbmStep *gbm_program_prepare(GbmEvaluation *ev, uint32_t root, void *memory);

/* Clears the rows that fail the program, and returns the rest, trimmed. */
extern GbmTile gbm_program_filter(GbmEvaluation *ev, GbmStep *step, GbmTile rows);

#endif
