/*
 * axis.h
 *	  A grouped expression as an engine sees it: a few parts, each of which is one of its axes.
 *
 * Whatever the expression does with its parts is computed in the backend, for each cell that has a
 * row.  Those rows are visible and match, so PostgreSQL would compute the same, with the same
 * errors.
 */
#ifndef GBM_AXIS_H
#define GBM_AXIS_H

#include "aggregate/aggregation.h"
#include "aggregate/axis_part.h"

typedef struct GbmAxisSource
{
	bool is_grouped; /* false for an input that is no axis, which has nothing else */
	bool is_plain; /* a tally takes its values as they are (tally_values.h), so it has no buckets */
	Node *whole;   /* what it was matched from */
	int nparts;    /* none for a constant */
	GbmAxisPart *parts[GBM_MAX_PARTS];

	/*
	 * Of a joined column: another key, which is unique in the same dimension; or NULL.  Once the
	 * column follows that, it has no parts, and a value for each of the leader's buckets.
	 */
	const struct GbmAxisSource *leader;
	NullableDatum *by_leader;

	double npercentiles; /* for each group, if its one part can have a focus (focus.h); else 0 */

	/* The expression over the parts' values, as the columns of a slot.  NULL if it is just one. */
	Node *expr;
	ExprState *state;
	ExprContext *econtext;
	TupleTableSlot *values;
	int16 typlen; /* of its result */
	bool typbyval;
} GbmAxisSource;

/* For one segment.  A bucket is a combination of the parts' buckets, the last varying fastest. */
typedef struct GbmSegmentAxis
{
	const GbmAxisSource *source;
	uint64 nbuckets;
	GbmSegmentPart *parts;
} GbmSegmentAxis;

/* The scope with its driver alone, whose columns are the only ones to group by or to sum. */
extern GbmScope gbm_driver_scope(const GbmScope *scope);

/*
 * Matches every input that an aggregation groups by, into sources[input], and zeroes the others.
 * Returns the first that the driver cannot serve, or NULL.
 */
extern Node *gbm_axes_match(const GbmScope *driver, const GbmAggregation *aggregation, List *inputs,
                            GbmAxisSource *sources);

/* Makes a matched source ready for execution, in CurrentMemoryContext. */
extern void gbm_axis_bind(GbmAxisSource *source, const GbmScope *driver, ExprContext *econtext);

/* Has a source follow its leader, if it has one and the dimension's rows bear that out. */
extern void gbm_axis_follow(GbmAxisSource *source);

/* Segments share what was found for earlier ones.  Call this when the memory of that has gone. */
extern void gbm_axis_forget_segments(GbmAxisSource *source);

/* Only rows that pass the filter will be counted.  False if the buckets cannot be found. */
extern bool gbm_axis_prepare(GbmAxisSource *source, GbmReader *reader, int segment,
                             const GbmFilter *filter, uint32 max_buckets, GbmSegmentAxis *axis);

/* Appends the parts, of the current segment, to a request's axes.  Returns how many they are. */
extern int gbm_axis_append(const GbmSegmentAxis *axis, GbmRequestParts *parts);

/* Makes gbm_axis_value() quicker for a small dictionary, while CurrentMemoryContext lasts. */
extern void gbm_axis_read_ahead(GbmSegmentAxis *axis, GbmReader *reader);

/* Does each bucket mean the same in both? */
extern bool gbm_axes_agree(const GbmReader *reader, const GbmSegmentAxis *a,
                           const GbmSegmentAxis *b);

/* A bucket's value, which lasts as long as CurrentMemoryContext.  NULL if the view has expired. */
extern Datum gbm_axis_value(const GbmSegmentAxis *axis, GbmReader *reader, uint64 bucket,
                            bool *isnull);

#endif
