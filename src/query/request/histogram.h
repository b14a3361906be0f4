/*
 * histogram.h
 *	  Goes through a filter's matches in the order of one key, so many at a time, by counting them.
 *
 * The counts only say where to stop.  They may include rows that the snapshot does not see, and may
 * lack pending rows of other indexes, so no answer rests on them.
 */
#ifndef GBM_HISTOGRAM_H
#define GBM_HISTOGRAM_H

#include "query/bind/cut.h"
#include "query/read/reader.h"

/* Fetching this many rows too many is quicker than another call to find out how not to. */
#define GBM_SPARE_ROWS 48

typedef struct GbmHistogram GbmHistogram;

/* The rows from the end of the previous step up to a value, inclusive. */
typedef struct GbmStep
{
	bool is_last; /* it has all rows that remain, and no value */
	NullableDatum value;
	double min_rows; /* as far as the counts tell */
	double max_rows;
	double ntied; /* of those, the rows that have the value, if they are too many; else 0 */
} GbmStep;

/* Lives in CurrentMemoryContext.  The filter is expected to accept so many rows. */
extern GbmHistogram *gbm_histogram_create(GbmReader *reader, GbmOrderKey *key,
                                          const GbmFilter *filter, double nrows);

/*
 * A step of at least the wanted rows, if there are so many.  Apart from ties, it has at most twice
 * as many, or twice GBM_SPARE_ROWS more.  Its value lasts until the next step is taken. With a
 * visibility, the steps from then on leave out the rows that are known to be hidden.
 */
extern GbmStep gbm_histogram_step(GbmHistogram *histogram, double nwanted,
                                  GbmVisibility *visibility);

#endif
