/*
 * key_dictionary.h
 *	  A column of 64-bit keys, with or without a stored dictionary, and the keys read last.
 *
 * When a read fails these functions mark the reader's view expired, and return something harmless.
 */
#ifndef GBM_KEY_DICTIONARY_H
#define GBM_KEY_DICTIONARY_H

#include "query/read/reader.h"
#include "segment/column/dictionary.h"

typedef struct GbmKeyDictionary
{
	GbmReader *reader;
	const GbmView *view;
	const GbmSegmentColumn *column;
	uint64 *guide; /* read by the first search, into CurrentMemoryContext */
	uint32 guessed_stride;
	uint64 first_cached;
	uint32 ncached;
	uint64 cached[GBM_GUIDE_STRIDE];
} GbmKeyDictionary;

extern void gbm_key_dictionary_init(GbmKeyDictionary *dictionary, GbmReader *reader,
                                    GbmColumnRef ref, int segment);
extern void gbm_key_dictionary_end(GbmKeyDictionary *dictionary);

extern uint64 gbm_key_dictionary_get(GbmKeyDictionary *dictionary, uint64 code);

/* The first code whose key is not below this one, which lies between the column's extremes. */
extern uint64 gbm_key_dictionary_seek(GbmKeyDictionary *dictionary, uint64 key);

/* The codes of the keys from first to last.  False if there are none. */
extern bool gbm_key_dictionary_find(GbmKeyDictionary *dictionary, uint64 first, uint64 last,
                                    GbmCodeRange *codes);

#endif
