/*
 * keys.h
 *	  Going from codes to their keys, through a column's dictionary.
 */
#ifndef GBM_CPU_KEYS_H
#define GBM_CPU_KEYS_H

#include "engine/cpu/evaluation.h"

/*
 * Sets keys[i] to the key of codes[i] plus the addend, or to 0 for GBM_NONE.  There are no more
 * codes than a tile has rows.  Uses GBM_ROW_SCRATCH.
 */
extern void gbm_keys_read(GbmEvaluation *ev, const GbmColumn *column, const uint32_t *codes,
                          uint32_t count, uint64_t addend, uint64_t *keys);

#endif
