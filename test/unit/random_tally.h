/*
 * random_tally.h
 *	  Random tallies, over samples whose segments have some of their values in common.
 */
#ifndef GBM_TEST_RANDOM_TALLY_H
#define GBM_TEST_RANDOM_TALLY_H

#include "query.h"

/* The first columns of each segment have both keys and strings, unless they have no codes. */
#define SHARING_COLUMNS 3u

extern void sample_fill_for_tally(Sample *sample, Random *random, uint32_t nrows,
                                  uint32_t nsegments);

/* A GBM_BLOB_STRINGS of copies of the strings. */
extern Bytes dictionary_of(const Bytes *strings, uint32_t count);

/* Points into the dictionary, which has so many strings. */
extern Bytes string_in(const uint8_t *dictionary, uint32_t count, uint32_t code);

/* It is in one portion, and has room for every group. */
extern Query random_tally(const Sample *sample, Random *random);

#endif
