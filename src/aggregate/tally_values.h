/*
 * tally_values.h
 *	  One input's values as a tally (engine/tally.h) tells them apart, in all segments of all
 *	  tables.
 *
 * An engine compares bytes.  That serves for a *plain* input: a column whose values are equal only
 * if their bytes are.  For any other input the backend computes the value of each bucket of each
 * segment, and gives equal values one number, their *label*.
 */
#ifndef GBM_TALLY_VALUES_H
#define GBM_TALLY_VALUES_H

#include "aggregate/axis.h"

typedef enum GbmTallyWay
{
	GBM_CANNOT_TALLY,
	GBM_TALLY_PLAIN,
	GBM_TALLY_LABELS
} GbmTallyWay;

typedef struct GbmTallyValues GbmTallyValues;

/* The strings of a request's seeds, and the columns behind its dictionaries. */
typedef struct GbmTallyStrings
{
	List *seeds;         /* of Datum */
	StringInfoData ends; /* a uint32 for each */
	StringInfoData bytes;
	List *dictionaries; /* by blob */
} GbmTallyStrings;

/* For a matched source.  has_policy: row security hides some of the rows. */
extern GbmTallyWay gbm_tally_way(const GbmScope *driver, const GbmSortedInput *input,
                                 const GbmAxisSource *source, bool has_policy);

/* Lives in CurrentMemoryContext.  The values of a key are shown, so their spelling matters. */
extern GbmTallyValues *gbm_tally_values_create(const GbmSortedInput *input, bool is_key);

/* For each table's bound source.  False if it cannot be tallied in the way of the earlier ones. */
extern bool gbm_tally_values_admit(GbmTallyValues *values, const GbmScope *driver,
                                   GbmAxisSource *source, ExprContext *econtext);

/* Appends an axis, but for its key, over the request's current segment. */
extern GbmAxis *gbm_tally_values_append(GbmTallyValues *values, const GbmSegmentAxis *axis,
                                        GbmRequestParts *parts, GbmTallyStrings *strings);

/* A seed's value, after some table has been admitted.  It is not NULL, and must last. */
extern uint64 gbm_tally_values_of_seed(GbmTallyValues *values, Datum value,
                                       GbmTallyStrings *strings);

/* For all that have been appended or seeded. */
extern GbmTallyKey gbm_tally_values_describe(const GbmTallyValues *values);

/*
 * Has a key got two equal values that are spelt differently?  A label could then stand for the
 * spelling of a row that the query does not see.
 */
extern bool gbm_tally_values_are_ambiguous(const GbmTallyValues *values);

/* From a value in the result of a request with nblobs.  NULL if a view has expired. */
extern NullableDatum gbm_tally_values_restore(const GbmTallyValues *values, uint64 value,
                                              const GbmTallyStrings *strings, uint32 nblobs);

#endif
