/*
 * codes.h
 *	  From a set of values to the codes that stand for them in one segment.
 *
 * When a read fails these functions mark the reader's view expired, and return something harmless.
 */
#ifndef GBM_CODES_H
#define GBM_CODES_H

#include "query/bind/value_set.h"
#include "query/read/key_dictionary.h"

#define GBM_MAX_SWEPT_CODES (1u << 20)

/* May a function be tried on each code?  Not if they are many and perhaps mostly unused. */
static inline bool
gbm_codes_can_be_swept(const GbmSegmentColumn *column)
{
	return column->dictionary.nbytes > 0 || gbm_column_is_scaled(column) ||
	       column->ncodes <= GBM_MAX_SWEPT_CODES;
}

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

#endif
