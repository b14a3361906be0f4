/*
 * axis.h
 *	  A grouped expression as an engine sees it: buckets of one column's codes, each with a value.
 */
#ifndef GBM_AXIS_H
#define GBM_AXIS_H

#include "query/bind/bucket_edges.h"
#include "query/bind/filter.h"
#include "query/request/parts.h"

typedef enum GbmAxisKind
{
	GBM_AXIS_COLUMN,
	GBM_AXIS_TIME_BUCKET, /* a bucket for each stretch of codes with one value */
	GBM_AXIS_FUNCTION     /* evaluated for each code that some row has */
} GbmAxisKind;

typedef struct GbmAxisSource
{
	GbmAxisKind kind;
	GbmColumnRef ref; /* in the driver */
	GbmBucket *bucket;
	GbmFunction *function;
	GbmPieces recent; /* of keys: segments that span the same times share them */
} GbmAxisSource;

/* How one segment's codes fall into buckets.  The last bucket is NULL's. */
typedef struct GbmSegmentAxis
{
	GbmAxisSource *source;
	int segment;
	uint64 nbuckets;

	/* Of a time bucket: bucket i has values[i], and starts at the code starts[i] - base. */
	const uint64 *starts;
	uint64 base;
	const Datum *values;

	const Datum *stored; /* of another axis: the column's values, if they have been read ahead */
} GbmSegmentAxis;

/* The scope with its driver alone, whose columns are the only ones to group by or to sum. */
extern GbmScope gbm_driver_scope(const GbmScope *scope);

/* Leaves source->function unset. */
extern bool gbm_axis_match(const GbmScope *driver, Node *expr, GbmAxisSource *source);

/* Only rows that pass the filter will be counted.  False if the buckets cannot be found. */
extern bool gbm_axis_prepare(GbmAxisSource *source, GbmReader *reader, int segment,
                             const GbmFilter *filter, uint32 max_buckets, GbmSegmentAxis *axis);

/* Appends the axis, of the current segment, to a request. */
extern void gbm_axis_append(const GbmSegmentAxis *axis, GbmRequestParts *parts);

/* Makes gbm_axis_value() quicker for a small dictionary, while CurrentMemoryContext lasts. */
extern void gbm_axis_read_ahead(GbmSegmentAxis *axis, GbmReader *reader);

/* Does each bucket mean the same in both? */
extern bool gbm_axes_agree(const GbmReader *reader, const GbmSegmentAxis *a,
                           const GbmSegmentAxis *b);

/*
 * A bucket's value, which lasts until the next call and for as long as CurrentMemoryContext.  NULL
 * if the view has expired.
 */
extern Datum gbm_axis_value(const GbmSegmentAxis *axis, GbmReader *reader, uint64 bucket,
                            bool *isnull);

/* The value of a code of the driver, likewise. */
extern Datum gbm_code_value(GbmReader *reader, int segment, int column, uint64 code, bool *isnull);

#endif
