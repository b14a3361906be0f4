/*
 * aggregation.h
 *	  What a GpuBitmapAggregate computes, as the planner hands it to the executor.
 *
 * The node's child returns the inputs: the grouped expressions, the aggregates' arguments and their
 * FILTER conditions.  A plan carries the struct and its two arrays as one bytea.
 */
#ifndef GBM_AGGREGATION_H
#define GBM_AGGREGATION_H

#include "engine/request.h"

#define GBM_MAX_KEYS 31
#define GBM_MAX_PARTS 32 /* of all the axes of a grouping; it has at most as many axes */
#define GBM_MAX_SETS 64
#define GBM_MAX_ACCUMULATORS 1024
#define GBM_MAX_OUTPUTS 1024
#define GBM_NO_INPUT (-1)

/* An input, with the order in which its values are compared. */
typedef struct GbmSortedInput
{
	int input;
	Oid type;
	Oid collation;
	Oid sort_operator;
} GbmSortedInput;

/* Each has its entry in the table of accumulator.c. */
typedef enum GbmAccumulatorKind
{
	GBM_ACCUMULATE_ROWS,
	GBM_ACCUMULATE_SUM, /* of integers, money or numerics */
	GBM_ACCUMULATE_SQUARES,
	GBM_ACCUMULATE_FLOAT_SUM,
	GBM_ACCUMULATE_FLOAT_SQUARES,
	GBM_ACCUMULATE_INTERVAL_SUM,
	GBM_ACCUMULATE_FIRST,    /* the value that sorts first: min and max */
	GBM_ACCUMULATE_DISTINCT, /* counts the distinct values */
	GBM_ACCUMULATE_VALUES    /* does so too, and lists them in order (value_list.h) */
} GbmAccumulatorKind;

typedef struct GbmAccumulator
{
	GbmAccumulatorKind kind;
	GbmSortedInput argument;
	int filter; /* an input, or GBM_NO_INPUT */

	/* The input is "CASE WHEN filter THEN argument END", so that other rows raise no error. */
	bool is_guarded;

	/* If it asks for a measure: the first accumulator whose measures are in the same task. */
	int leader;
} GbmAccumulator;

typedef enum GbmYield
{
	GBM_YIELDS_KEY,
	GBM_YIELDS_GROUPING, /* SQL's GROUPING() */
	GBM_YIELDS_AGGREGATE
} GbmYield;

typedef struct GbmAggregateOutput
{
	GbmYield yields;
	int function;      /* an aggregate's place in the table of functions.c */
	int source;        /* a key, or an accumulator */
	int second_source; /* another accumulator, or -1 */
	bool of_sample;    /* for a variance or a standard deviation */
	bool of_element;   /* a count of a facet's element, which is 0 where that is NULL */
	bool has_fraction; /* a percentile */
	int npercentiles;  /* that it finds, in its type's own order or the reverse; 0 if not known */
	bool is_distinct;  /* a sum or a statistic of the distinct values that its source lists */

	/*
	 * A sum of a constant is that factor times a count of rows.  A sum with ELSE 0 is 0, not NULL,
	 * if the second accumulator has counted a row.
	 */
	Oid type;
	int64 factor;
	int zero_scale; /* the decimals that an ELSE 0.0 then gives the sum */

	/* GROUPING's arguments */
	int nkeys;
	uint8 keys[GBM_MAX_KEYS];
} GbmAggregateOutput;

/* A clause of HAVING that compares an output with a constant. */
typedef struct GbmGroupCondition
{
	int output;
	int strategy; /* btree's */
	Oid bound_type;
} GbmGroupCondition;

/* See shortlist.h.  Its expressions are each condition's bound, and then LIMIT's and OFFSET's. */
typedef struct GbmShortlist
{
	int nconditions;
	GbmGroupCondition conditions[GBM_MAX_SCORES - 1];

	bool has_limit;
	int ranked; /* the output that ORDER BY has first */
	bool is_descending;
	bool nulls_first;
	bool null_is_zero; /* only for a sum or a count */
} GbmShortlist;

typedef enum GbmAggregateStage
{
	GBM_STAGE_WHOLE,
	GBM_STAGE_PARTIAL, /* below a Gather: returns groups that are not finished, each as a bytea */
	GBM_STAGE_FINAL    /* above it: takes those in place of the inputs */
} GbmAggregateStage;

typedef struct GbmAggregation
{
	GbmAggregateStage stage;
	int nkeys;
	int element_key; /* of a facet (facet.h): the key whose input is an array; else -1 */
	int nsets;
	int naccumulators;
	int noutputs;
	GbmSortedInput keys[GBM_MAX_KEYS];
	int leaders[GBM_MAX_KEYS]; /* for each key, a unique column of its table among them; or -1 */
	uint32 sets[GBM_MAX_SETS]; /* a bit for each key */
	bool is_tallied;           /* engines are to merge the groups (tallies.h) */
	GbmShortlist shortlist;
	GbmAccumulator *accumulators;
	GbmAggregateOutput *outputs; /* the keys come first */
} GbmAggregation;

static inline bool
gbm_is_facet(const GbmAggregation *aggregation)
{
	return aggregation->element_key >= 0;
}

static inline int
gbm_array_input(const GbmAggregation *aggregation)
{
	return gbm_is_facet(aggregation) ? aggregation->keys[aggregation->element_key].input
	                                 : GBM_NO_INPUT;
}

#endif
