/*
 * number_type.c
 *	  Classifies types, and takes numeric constants apart.
 */
#include "postgres.h"

#include "fmgr.h"

#include "compat.h"
#include "query/match/number_type.h"

GbmNumberClass
gbm_number_class(Oid type)
{
	switch (type)
	{
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case MONEYOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return GBM_NUMBER_INTEGER;
		case NUMERICOID:
			return GBM_NUMBER_DECIMAL;
		case FLOAT4OID:
		case FLOAT8OID:
			return GBM_NUMBER_FLOAT;
		case INTERVALOID:
			return GBM_NUMBER_INTERVAL;
		default:
			return GBM_NOT_A_NUMBER;
	}
}

bool
gbm_types_compare(Oid left, Oid right)
{
	return left == right || (left != TIMESTAMPTZOID && right != TIMESTAMPTZOID);
}

int64
gbm_integer_of(Oid type, Datum value)
{
	if (type == BOOLOID)
		return DatumGetBool(value);
	if (type == INT2OID)
		return DatumGetInt16(value);
	return type == INT4OID || type == DATEOID ? DatumGetInt32(value) : DatumGetInt64(value);
}

bool
gbm_decimal_of(Datum numeric, GbmDecimal *decimal)
{
	const struct varlena *plain = PG_DETOAST_DATUM_PACKED(numeric);

	return gbm_decimal_read((const uint8 *) VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain), decimal);
}

int
gbm_reciprocal_digits(int64 divisor)
{
	for (int digits = 0; digits <= GBM_DECIMAL_DIGITS && divisor != 0; digits++)
	{
		if (gbm_powers_of_ten[digits] % divisor == 0)
			return digits;
	}
	return -1;
}

/* Months differ in length, and so do days where clocks change. */
bool
gbm_shift_is_fixed(Oid type, const Interval *shift)
{
	return shift->month == 0 && (shift->day == 0 || type != TIMESTAMPTZOID);
}
