/*
 * tally_strings.h
 *	  Hashing and numbering a tally's strings, which are read from their dictionaries as needed.
 */
#ifndef GBM_CPU_TALLY_STRINGS_H
#define GBM_CPU_TALLY_STRINGS_H

#include "engine/cpu/evaluation.h"
#include "engine/tally_table.h"

extern uint64_t gbm_string_hash(GbmEvaluation *ev, uint64_t place);

/* Replaces each place by its string's digit. */
extern void gbm_strings_enter(GbmEvaluation *ev, uint64_t *words, GbmHashTable table,
                              uint64_t *places, uint32_t count);

#endif
