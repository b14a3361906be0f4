/*
 * bucket.h
 *	  Time buckets: expressions such as date_trunc('week', ts) over a date or timestamp column.
 *
 * A bucket expression is a chain of steps, each of which keeps order except where a time zone
 * changes its offset.  If two times give the same result, and each step saw both under the same
 * rule of its zone, then so does every time between them.  That lets edges be found by bisection.
 */
#ifndef GBM_BUCKET_H
#define GBM_BUCKET_H

#include "pgtime.h"
#include "query/match/bucket_forms.h"
#include "query/match/scope.h"

#define GBM_MAX_BUCKET_STEPS 8

typedef struct GbmBucketStep
{
	FmgrInfo function;
	int nargs;
	NullableDatum args[GBM_MAX_STEP_ARGS]; /* constants, but for the one at input_arg */
	int input_arg;
	Oid input_type;
	Oid result_type;
	bool truncates; /* to the unit that is its first argument */
	bool is_zoned;
	bool is_shift; /* adds an offset that depends on the zone */
	pg_tz *zone;   /* NULL for the session's */
} GbmBucketStep;

typedef struct GbmBucket
{
	GbmColumnRef ref;
	const GbmKeyType *type; /* of the column */
	Oid result_type;
	int nsteps;
	GbmBucketStep steps[GBM_MAX_BUCKET_STEPS];

	/* No step can fail from the first of these keys to the last, nor on the two infinities. */
	uint64 first_safe_key;
	uint64 last_safe_key;

	/* Two times that are further apart than this are never put out of order. */
	uint32 disorder_days;

	/* If set, a piece's value is what this makes of the column's value anywhere in the piece. */
	struct GbmFunction *label;
	Oid label_type;
	uint32 label_period; /* labels repeat after so many pieces of the regular width; or 0 */

	/* A whole piece that was found lately, from which others are guessed.  Or a width of 0. */
	uint64 known_start;
	uint64 known_width;
} GbmBucket;

/* What the steps' zones did to one time: three numbers for each step. */
typedef struct GbmZoneRules
{
	int64 marks[GBM_MAX_BUCKET_STEPS][3];
} GbmZoneRules;

/* NULL unless this is a bucket expression.  A bare column is one, with no steps. */
extern GbmBucket *gbm_bucket_match(const GbmScope *scope, Node *expr);

/* Is this text a unit of date_trunc that buckets support? */
extern bool gbm_is_bucket_unit(Datum unit);

/* Appends the implicit cast to a wider time type.  False if there is no room for it. */
extern bool gbm_bucket_widen(GbmBucket *bucket, Oid type);

/* The keys in every piece while no zone changes its rule, or 0 if pieces may differ. */
extern uint64 gbm_bucket_regular_width(const GbmBucket *bucket);

extern bool gbm_bucket_key_is_safe(const GbmBucket *bucket, uint64 key);

/* Evaluates the expression on a safe key, in CurrentMemoryContext.  rules may be NULL. */
extern Datum gbm_bucket_evaluate(GbmBucket *bucket, uint64 key, GbmZoneRules *rules);

#endif
