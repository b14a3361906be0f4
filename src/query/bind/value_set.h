/*
 * value_set.h
 *	  The values of one column that a condition accepts, before any segment is looked at.
 */
#ifndef GBM_VALUE_SET_H
#define GBM_VALUE_SET_H

#include "query/bind/bound_function.h"
#include "query/bind/ranges.h"

/* Ordered so that AND is the minimum, OR the maximum, and NOT the reflection. */
typedef enum GbmAnswer
{
	GBM_NO,
	GBM_MAYBE, /* only the heap's row can tell */
	GBM_YES
} GbmAnswer;

static inline GbmAnswer
gbm_answer_not(GbmAnswer answer)
{
	return (GbmAnswer) (GBM_YES - answer);
}

typedef enum GbmBoundKind
{
	GBM_UNBOUNDED,
	GBM_INCLUSIVE,
	GBM_EXCLUSIVE
} GbmBoundKind;

typedef struct GbmBound
{
	GbmBoundKind kind;
	Datum value;
} GbmBound;

typedef struct GbmValueRange
{
	GbmBound low;
	GbmBound high;
} GbmValueRange;

/* Ascending ranges that do not overlap.  The bounds need not be of the column's type. */
typedef struct GbmValueRanges
{
	uint32 count;
	GbmValueRange *items;
	Oid bound_type;
	FmgrInfo compare; /* a column's value with a bound's */
	Oid collation;
} GbmValueRanges;

typedef enum GbmSetKind
{
	GBM_SET_KEYS,    /* ranges of 64-bit keys */
	GBM_SET_VALUES,  /* ranges of other values */
	GBM_SET_FUNCTION /* the values on which a function gives a wanted result */
} GbmSetKind;

typedef struct GbmValueSet
{
	GbmSetKind kind;
	const GbmKeyType *type;
	bool inverted;         /* holds the values that the rest does not describe */
	bool has_null_element; /* for an array column */

	GbmRanges keys;
	GbmRanges undecided_keys;
	GbmValueRanges values;
	GbmFunction *function;
	bool wanted;
	GbmBucket *bucket; /* labelled by the function, if that reads fields of a time; or NULL */

	/* Belongs to codes.c. */
	uint64 codes_generation;
	struct GbmSetCodes **codes;
	GbmRanges **doubted_matches;
	struct GbmTimeCutter *cutter;
} GbmValueSet;

/* Has the value reached the start of a range with this low bound? */
extern bool gbm_value_reaches(GbmValueRanges *ranges, Datum value, const GbmBound *low);

/* Is the value past the end of a range with this high bound? */
extern bool gbm_value_exceeds(GbmValueRanges *ranges, Datum value, const GbmBound *high);

/* 2 i + 1 for a value inside range i, and 2 i for one in the gap before it. */
extern uint32 gbm_value_ranges_slot(GbmValueRanges *ranges, Datum value);

static inline bool
gbm_slot_is_inside(uint32 slot)
{
	return slot % 2 == 1;
}

/* An empty set, to be filled in. */
extern GbmValueSet *gbm_value_set_create(GbmSetKind kind, const GbmKeyType *type);

extern GbmValueSet *gbm_value_set_of_ranges(const GbmKeyType *type, GbmValueRanges *ranges);

/* For a value, or an array's element, that is not NULL. */
extern GbmAnswer gbm_value_set_contains(GbmValueSet *set, Datum value);

#endif
