/*
 * axis_part.h
 *	  One of an engine's axes: buckets of one column's codes, each with a value.
 */
#ifndef GBM_AXIS_PART_H
#define GBM_AXIS_PART_H

#include "aggregate/focus.h"
#include "query/bind/filter.h"
#include "query/match/bin.h"
#include "query/match/joined.h"
#include "query/request/parts.h"
#include "query/request/time_pieces.h"

typedef enum GbmAxisPartKind
{
	GBM_AXIS_COLUMN,      /* a bucket for each code */
	GBM_AXIS_JOINED,      /* one for each value of a joined column, whose key is the column */
	GBM_AXIS_TIME_BUCKET, /* one for each stretch of codes with the same value */
	GBM_AXIS_TIME_FIELD,  /* the same, but stretches with one value may share a bucket */
	GBM_AXIS_BIN,         /* one for each bin; its value is that of the column at the bin's start */
	GBM_AXIS_ELEMENTS /* one for each code of an array.  Tasks stand in for it (element_tasks.h) */
} GbmAxisPartKind;

/* Pieces whose values repeat, numbered by value. */
typedef struct GbmFolding
{
	const NullableDatum *of_values; /* the pieces' */
	uint32 npieces;
	uint32 *buckets; /* by piece */
	uint32 nvalues;
	NullableDatum *values; /* by bucket */
} GbmFolding;

typedef struct GbmAxisPart
{
	GbmAxisPartKind kind;
	Node *expr;
	GbmColumnRef ref; /* in the driver */
	const GbmJoinedColumn *joined;

	GbmTimeCutter times;
	double nfield_values;
	const GbmFolding *recent_folding;

	GbmBin *bin;
	GbmFunction *function; /* computes the bin */

	const char *recent_dictionary; /* the latest that was small enough to compare, or NULL */
	Size recent_dictionary_bytes;

	GbmFocus *focus; /* cuts a column into pieces, or NULL */
	const GbmNumbering *recent_buckets;
	bool minds_repeats; /* of an element in one row, as a count does and a maximum does not */
} GbmAxisPart;

/* How one segment's codes fall into buckets.  The last bucket is NULL's, but for elements. */
typedef struct GbmSegmentPart
{
	const GbmAxisPart *source;
	int segment;
	uint64 nbuckets;
	uint64 first_element; /* the code of the first bucket, for elements */

	bool has_pieces; /* else each code is a bucket */
	GbmCodePieces pieces;
	const GbmFolding *folding; /* or NULL, if each piece is a bucket */

	const GbmNumbering *numbered; /* the buckets, if a focus has numbered them */
	const char *dictionary; /* the same copy for neighbouring segments with equal ones; or NULL */

	const Datum *stored; /* the column's values, if they have been read ahead */
} GbmSegmentPart;

/* NULL unless it is a joined column, a driver's column, or a time bucket, field or bin of one. */
extern GbmAxisPart *gbm_axis_part_match(const GbmScope *driver, Node *expr);

/* NULL unless it is an array that the driver has by its elements. */
extern GbmAxisPart *gbm_axis_part_match_elements(const GbmScope *driver, Node *array,
                                                 bool minds_repeats);

/* Moves a part of elements on to the segment's next few.  False if it had the last. */
extern bool gbm_axis_part_next_elements(GbmSegmentPart *part, const GbmReader *reader);

/* The functions below do for a part what those of axis.h do for a whole key. */
extern void gbm_axis_part_bind(GbmAxisPart *part, const GbmScope *driver, ExprContext *econtext);
extern bool gbm_axis_part_prepare(GbmAxisPart *source, GbmReader *reader, int segment,
                                  const GbmFilter *filter, uint32 max_buckets,
                                  GbmSegmentPart *part);
extern void gbm_axis_part_append(const GbmSegmentPart *part, GbmRequestParts *parts);
extern void gbm_axis_part_read_ahead(GbmSegmentPart *part, GbmReader *reader);
extern bool gbm_axis_parts_agree(const GbmReader *reader, const GbmSegmentPart *a,
                                 const GbmSegmentPart *b);
extern NullableDatum gbm_axis_part_value(const GbmSegmentPart *part, GbmReader *reader,
                                         uint64 bucket);

/*
 * The value of a code of the driver, which lasts for as long as CurrentMemoryContext.  NULL if the
 * view has expired.
 */
extern Datum gbm_code_value(GbmReader *reader, int segment, int column, uint64 code, bool *isnull);

#endif
