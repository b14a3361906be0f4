/*
 * time_field.h
 *	  Fields of a time, such as its hour or its weekday's name, which come round again and again.
 *
 * A field does not keep order, but it is constant within each bucket of some grain: the hour within
 * an hour, the weekday within a day.  So it is served as that bucket, with a label for each piece.
 */
#ifndef GBM_TIME_FIELD_H
#define GBM_TIME_FIELD_H

#include "query/match/bucket.h"

/* Each grain's buckets lie within those of the next. */
typedef enum GbmGrain
{
	GBM_GRAIN_MINUTE,
	GBM_GRAIN_HOUR,
	GBM_GRAIN_DAY,
	GBM_GRAIN_MONTH
} GbmGrain;

typedef struct GbmTimeField
{
	Node *time; /* a bucket expression, or the column itself */
	GbmGrain grain;
	double nvalues; /* at most; infinite for a field that does not repeat */
	uint32 period;  /* the buckets after which it repeats while no clock is changed; or 0 */
	GbmBucket *bucket;
} GbmTimeField;

/*
 * Matches extract, date_part and to_char, with any casts and small additions around a number.  None
 * of that can fail on a safe key of the bucket.
 */
extern bool gbm_time_field_match(const GbmScope *scope, Node *expr, GbmTimeField *field);

#endif
