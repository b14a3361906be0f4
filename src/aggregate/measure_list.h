/*
 * measure_list.h
 *	  The measures of one task, and how they answer the probes of its accumulators.
 *
 * Probes share a measure where they can: sum(c), sum(c + 1), avg(2 * c) and max(c) need just one.
 */
#ifndef GBM_MEASURE_LIST_H
#define GBM_MEASURE_LIST_H

#include "aggregate/state.h"
#include "query/request/parts.h"

/* What codes count from.  Each is slower for an engine than the one before, but more often shared.
 */
typedef enum GbmMeasureBase
{
	GBM_OWN_BASE,     /* the segment's least value */
	GBM_ALIGNED_BASE, /* for sums, a round number */
	GBM_COMMON_BASE   /* zero, or a round number below it; no probe's factor is other than 1 */
} GbmMeasureBase;

/* Adds what the reading's probes need to a list, which starts as NIL, and tells them their places.
 */
extern List *gbm_measure_list_add(List *measures, GbmReading *reading, GbmMeasureBase base);

/* Appends the measures, of the current segment, to a request. */
extern void gbm_measure_list_append(List *measures, GbmRequestParts *parts);

/* Does a cell mean the same to both?  They are of one accumulator, in two segments. */
extern bool gbm_readings_agree(const GbmReading *a, const GbmReading *b);

/* Answers each probe, from a cell's count of rows and the summaries of the list's measures. */
extern void gbm_reading_totals(const GbmReading *reading, uint64 nrows, const GbmSummary *summaries,
                               GbmTotal *totals);

#endif
