/*
 * number_type.h
 *	  The types that a formula computes with, and which of their constants it can use.
 */
#ifndef GBM_NUMBER_TYPE_H
#define GBM_NUMBER_TYPE_H

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "internals/numeric_layout.h"

typedef enum GbmNumberClass
{
	GBM_NOT_A_NUMBER,
	GBM_NUMBER_INTEGER, /* also money, booleans, dates and times, which are stored as integers */
	GBM_NUMBER_DECIMAL,
	GBM_NUMBER_FLOAT,
	GBM_NUMBER_INTERVAL
} GbmNumberClass;

extern GbmNumberClass gbm_number_class(Oid type);

/* Can values of the two types be compared without knowing a time zone? */
extern bool gbm_types_compare(Oid left, Oid right);

/* The value of a datum of GBM_NUMBER_INTEGER. */
extern int64 gbm_integer_of(Oid type, Datum value);

/* False if the numeric is not finite, or has too many digits. */
extern bool gbm_decimal_of(Datum numeric, GbmDecimal *decimal);

/* The decimals of 1 / divisor, or -1 if they are too many or never end. */
extern int gbm_reciprocal_digits(int64 divisor);

/* Does adding the interval move every value of this type of time by the same amount? */
extern bool gbm_shift_is_fixed(Oid type, const Interval *shift);

#endif
