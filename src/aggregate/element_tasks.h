/*
 * element_tasks.h
 *	  Does for an array's elements what an axis does for a column's values, by a task for each.
 *
 * An engine's axis takes one code from a row, and a row may have any number of elements.
 */
#ifndef GBM_ELEMENT_TASKS_H
#define GBM_ELEMENT_TASKS_H

#include "query/request/parts.h"

/* A segment with more distinct elements than this is read from the heap. */
#define GBM_MAX_FACET_ELEMENTS 4096

/* They are counted so many at a time, since a request is tested for room only in between. */
#define GBM_ELEMENTS_AT_ONCE 32

/*
 * Replaces the request's latest task by one for each of count codes of an array column, which
 * counts those of its matches that have the code.  Each task's cells follow those of the one before
 * by the stride.
 */
extern void gbm_spread_over_elements(GbmRequestParts *parts, int column, uint64 first_code,
                                     uint32 count, uint32 stride);

#endif
