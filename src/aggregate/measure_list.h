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

/*
 * Adds what the reading's probes need to a list, which starts as NIL, and tells them their places.
 * If it "aligns", sums of columns are computed from a round base and not from the segment's least
 * value.  That is slower for an engine, but lets more segments share cells.
 */
extern List *gbm_measure_list_add(List *measures, GbmReading *reading, bool aligns);

/* Appends the measures, of the current segment, to a request. */
extern void gbm_measure_list_append(List *measures, GbmRequestParts *parts);

/* Does a cell mean the same to both?  They are of one accumulator, in two segments of a table. */
extern bool gbm_readings_agree(const GbmReading *a, const GbmReading *b);

/* Answers each probe, from a cell's count of rows and the summaries of the list's measures. */
extern void gbm_reading_totals(const GbmReading *reading, uint64 nrows, const GbmSummary *summaries,
                               GbmTotal *totals);

#endif
