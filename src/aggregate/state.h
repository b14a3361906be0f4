/*
 * state.h
 *	  What an accumulator keeps for one group, and what it reads in one cell of a segment.
 */
#ifndef GBM_STATE_H
#define GBM_STATE_H

#include "query/read/reader.h"
#include "query/value/number.h"

/* All zeros is the state before any row. */
typedef struct GbmState
{
	int64 count; /* of rows, of values that are not NULL, or of distinct values */
	int128 sum;
	int16 scale;         /* the sum counts units of 10^-scale */
	int16 display_scale; /* the most decimals that a value in it shows */

	/*
	 * The first value, if count > 0.  For a sum, a varlena with what the fields above lack.  In a
	 * finished group, it may also be a GbmValueList.
	 */
	Datum value;
} GbmState;

#define GBM_SQL_NULL ((NullableDatum){.isnull = true})
#define GBM_SQL_VALUE(datum) ((NullableDatum){.value = (datum)})

/* The sum, the least or the greatest of a quantity, over the rows of a cell. */
typedef struct GbmProbe
{
	const GbmQuantity *quantity;
	uint32 flag;  /* one GBM_MEASURE_* */
	int exponent; /* a sum is to be multiplied by 2^this */

	/*
	 * Filled in by measure_list.c: the quantity is factor * code + offset,
	 * where the code is that of one of the task's measures.
	 */
	int measure;
	uint128 factor; /* both modulo 2^128 */
	uint128 offset;
} GbmProbe;

/* In place of a measure: the quantity is the offset for every row, or NULL for every row. */
#define GBM_PROBE_OF_CONSTANT (-1)
#define GBM_PROBE_OF_NO_ROW (-2)

typedef struct GbmTotal
{
	int64 count; /* of the rows on which the quantity is not NULL */
	int128 value;
} GbmTotal;

/* The most probes of one reading: the products of the digits of a float, two at a time. */
#define GBM_MAX_DIGITS 8
#define GBM_MAX_PROBES (GBM_MAX_DIGITS * (GBM_MAX_DIGITS + 1) / 2)

/* What one accumulator asks of one segment.  The first probe is NULL where the argument is. */
typedef struct GbmReading
{
	Oid type;  /* of the argument */
	int scale; /* of a numeric's probes */
	GbmRounding rounding;
	uint32 flag; /* what is asked of the argument as a whole */
	int nprobes;
	GbmProbe *probes;

	/* The driver's column, if the probe is of its codes; else -1. */
	int column;
	GbmReader *reader;
	int segment;
} GbmReading;

/* The product of two digits of this width is a quantity. */
#define GBM_SQUARED_DIGIT_BITS 31

extern void gbm_reading_add(GbmReading *reading, const GbmQuantity *quantity, uint32 flag,
                            int exponent);

/* Adds probes for the sum of a number's squares.  Its first digit counts units of 2^exponent. */
extern void gbm_reading_add_squares(GbmReading *reading, GbmProof *proof,
                                    const GbmQuantity *const *digits, int ndigits, int exponent);

/* Replaces the varlena of a state, which lives in the given context, by a copy of another. */
extern void gbm_state_replace_value(GbmState *state, Datum value, MemoryContext context);

#endif
