/*
 * number.h
 *	  A value of one of SQL's types, for each row of a segment, in terms of quantities.
 */
#ifndef GBM_NUMBER_H
#define GBM_NUMBER_H

#include "query/match/number_type.h"
#include "query/value/proof.h"

/* What a number has besides its value.  These mean nothing for a row whose value is NULL. */
typedef enum GbmDetail
{
	GBM_DISPLAY_SCALE, /* of a numeric: the decimals that PostgreSQL would show */
	GBM_DAYS,          /* of an interval */
	GBM_MONTHS,
	GBM_NDETAILS
} GbmDetail;

/*
 * A quotient that PostgreSQL rounds has too many digits for a quantity, but can still be summed. In
 * place of the number's value it is (value * 10^shift + residue) / divisor.
 */
typedef struct GbmRounding
{
	const GbmQuantity *residue; /* or NULL */
	int shift;
	int64 divisor;
} GbmRounding;

typedef struct GbmNumber
{
	Oid type;

	/*
	 * An integer, date or time is its own value.  For a numeric this is the value times 10^scale,
	 * for a float its rank (floats.h), and for an interval its length in microseconds, at 30 days a
	 * month.
	 */
	const GbmQuantity *value;
	const GbmQuantity *details[GBM_NDETAILS]; /* NULL for those that the type lacks */
	int scale;
	GbmRounding rounding;

	/* Of a float */
	int unit_exponent;  /* every value is a multiple of 2^this */
	int least_exponent; /* every value is zero, or at least 2^this in magnitude */
	bool has_negative_zero;
} GbmNumber;

#endif
