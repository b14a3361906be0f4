/*
 * statistics.h
 *	  sum, avg, and the variances and standard deviations, as entries of the table in functions.c.
 */
#ifndef GBM_STATISTICS_H
#define GBM_STATISTICS_H

#include "aggregate/matcher.h"
#include "aggregate/state.h"

extern bool gbm_match_sum(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output);
extern NullableDatum gbm_finish_sum(const GbmAggregateOutput *output, const GbmState *states);

extern bool gbm_match_average(GbmMatcher *matcher, const Aggref *aggregate,
                              GbmAggregateOutput *output);
extern NullableDatum gbm_finish_average(const GbmAggregateOutput *output, const GbmState *states);

extern bool gbm_match_sample(GbmMatcher *matcher, const Aggref *aggregate,
                             GbmAggregateOutput *output);
extern bool gbm_match_population(GbmMatcher *matcher, const Aggref *aggregate,
                                 GbmAggregateOutput *output);
extern NullableDatum gbm_finish_variance(const GbmAggregateOutput *output, const GbmState *states);
extern NullableDatum gbm_finish_deviation(const GbmAggregateOutput *output, const GbmState *states);

#endif
