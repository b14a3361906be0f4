/*
 * codes.h
 *	  From a set of values to the codes that stand for them in one segment.
 *
 * When a read fails these functions mark the reader's view expired, and return something harmless.
 */
#ifndef GBM_CODES_H
#define GBM_CODES_H

#include "query/reader.h"
#include "query/value_set.h"

/* A function is not tried on more codes than this, unless a dictionary holds as many values. */
#define GBM_MAX_SWEPT_CODES (1u << 20)

typedef struct GbmSetCodes
{
	GbmRanges sure;
	GbmRanges undecided; /* none of them is sure */
} GbmSetCodes;

/* The result lasts until the end of the reader's current attempt. */
extern const GbmSetCodes *gbm_codes_of_set(GbmReader *reader, GbmColumnRef ref, int segment,
                                           GbmValueSet *set);

/* Do the two columns give each value the same code?  False may also mean that it is not known. */
extern bool gbm_codes_agree(const GbmSegmentColumn *a, const GbmSegmentColumn *b);

#define GBM_CACHED_KEYS 256

/* A column of 64-bit keys, with or without a stored dictionary, and the keys read last. */
typedef struct GbmKeyDictionary
{
	GbmReader *reader;
	const GbmView *view;
	const GbmSegmentColumn *column;
	uint64 first_cached;
	uint32 ncached;
	uint64 cached[GBM_CACHED_KEYS];
} GbmKeyDictionary;

extern void gbm_key_dictionary_init(GbmKeyDictionary *dictionary, GbmReader *reader,
                                    GbmColumnRef ref, int segment);
extern uint64 gbm_key_dictionary_get(GbmKeyDictionary *dictionary, uint64 code);

/* The first code whose key is not below this one, which lies between the column's extremes. */
extern uint64 gbm_key_dictionary_seek(GbmKeyDictionary *dictionary, uint64 key);

/* The codes of the keys from first to last.  False if there are none. */
extern bool gbm_key_dictionary_find(GbmKeyDictionary *dictionary, uint64 first, uint64 last,
                                    GbmCodeRange *codes);

#endif
