/*
 * dictionary.h
 *	  From a segment's codes back to keys and values, whether or not the column has a dictionary.
 *
 * Codes must be below gbm_column_value_count().  False means that the pages have been reused.
 */
#ifndef GBM_DICTIONARY_H
#define GBM_DICTIONARY_H

#include "segment/key.h"
#include "segment/segment.h"

/* For 64-bit keys. */
extern bool gbm_dictionary_key(Relation index, const GbmSegmentColumn *column, uint64 code,
                               uint64 *key);

/*
 * The values of count consecutive codes, in a few large reads.  Values passed by reference are
 * aligned, not toasted, and in CurrentMemoryContext; they cannot be freed one by one.
 */
extern bool gbm_dictionary_values(Relation index, const GbmKeyType *type,
                                  const GbmSegmentColumn *column, uint64 first_code, uint32 count,
                                  Datum *values);

#endif
