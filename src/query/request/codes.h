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

/* NULL unless the set is of patterns, and the column has enough values for an engine to search. */
extern const GbmPatternSearch *gbm_search_of_set(GbmValueSet *set, const GbmSegmentColumn *column);

/* Does such a set hold the strings that match, and not the others? */
static inline bool
gbm_set_holds_matches(const GbmValueSet *set, const GbmPatternSearch *search)
{
	return (search->result_of_match == set->wanted) != set->inverted;
}

/* For such a set, and lasting as its codes do: the matches among the strings that are in doubt. */
extern const GbmRanges *gbm_doubted_matches(GbmReader *reader, GbmColumnRef ref, int segment,
                                            GbmValueSet *set);

/* Does the set remember those for the segment?  Then it has been looked up or searched there. */
extern bool gbm_set_was_sought(const GbmReader *reader, int segment, const GbmValueSet *set);

/* Do the two columns give each value the same code?  False may also mean that it is not known. */
extern bool gbm_codes_agree(const GbmSegmentColumn *a, const GbmSegmentColumn *b);

#endif
