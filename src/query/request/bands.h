/*
 * bands.h
 *	  Divides a filter's matches into bands, each of which comes before the next in a given order.
 *
 * A band is the rows between two cuts, and starts where the one before it has ended.  So each match
 * is in exactly one band, wherever the cuts fall and whichever view it is read through.
 */
#ifndef GBM_BANDS_H
#define GBM_BANDS_H

#include "query/request/histogram.h"

typedef struct GbmBand
{
	GbmCut from;
	GbmCut to;
	const GbmFilter *filter; /* the matches between them */
	double min_rows;         /* as far as the counts tell */
	double max_rows;
	bool is_tied;      /* its rows are equal in all keys, and may be very many */
	bool skips_hidden; /* hidden rows were not counted, and had better not be fetched */
} GbmBand;

typedef struct GbmBands GbmBands;

/* Lives in CurrentMemoryContext.  The filter is expected to accept so many rows. */
extern GbmBands *gbm_bands_create(GbmReader *reader, GbmRowOrder *order, const GbmFilter *filter,
                                  double nrows);

/* A band of about so many rows, which lasts until the next call.  NULL after the last. */
extern const GbmBand *gbm_bands_next(GbmBands *bands, double nwanted);

/*
 * Says how many rows of the band were visible.  If that is far fewer than were counted, later bands
 * take the trouble to find out which rows are hidden.  True when they start to.
 */
extern bool gbm_bands_note_visible(GbmBands *bands, Relation heap, double nrows);

#endif
