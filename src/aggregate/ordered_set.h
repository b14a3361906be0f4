/*
 * ordered_set.h
 *	  percentile_disc, percentile_cont and mode, as entries of the table in functions.c.
 */
#ifndef GBM_ORDERED_SET_H
#define GBM_ORDERED_SET_H

#include "aggregate/matcher.h"
#include "aggregate/value_list.h"

extern bool gbm_match_ordered_set(GbmMatcher *matcher, const Aggref *aggregate,
                                  GbmAggregateOutput *output);

extern NullableDatum gbm_finish_mode(const GbmAggregateOutput *output, const GbmState *states);

/* The fraction is a float8, or for the plural forms an array of them. */
extern NullableDatum gbm_discrete_percentile(GbmValueList *values, NullableDatum fraction);
extern NullableDatum gbm_discrete_percentiles(GbmValueList *values, NullableDatum fractions);
extern NullableDatum gbm_continuous_percentile(GbmValueList *values, NullableDatum fraction);
extern NullableDatum gbm_continuous_percentiles(GbmValueList *values, NullableDatum fractions);

#endif
