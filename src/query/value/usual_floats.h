/*
 * usual_floats.h
 *	  Which of a column's floats in one segment are near enough in magnitude to be summed together.
 */
#ifndef GBM_USUAL_FLOATS_H
#define GBM_USUAL_FLOATS_H

#include "query/bind/ranges.h"
#include "query/read/reader.h"

typedef struct GbmUsualFloats
{
	GbmRanges codes; /* the others are strays */
	double low;
	double high;
	double least; /* magnitude but zero, or 0 if there is none */
	bool has_negative_zero;
} GbmUsualFloats;

/* For a column that has a value.  May read its dictionary, so check the reader afterwards. */
extern GbmUsualFloats gbm_find_usual_floats(GbmReader *reader, GbmColumnRef ref, int segment);

#endif
