/*
 * usual_floats.c
 *	  Searches a dictionary of floats for the ends of a range of magnitudes, on both sides of zero.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "query/read/key_dictionary.h"
#include "query/value/floats.h"
#include "query/value/usual_floats.h"

/*
 * A column's usual floats lie within these powers of two of a typical one.  With a double's 53 bits
 * that makes three digits of 63.
 */
#define FLOAT_EXPONENTS_BELOW 88
#define FLOAT_EXPONENTS_ABOVE 48

typedef struct FloatSurvey
{
	GbmKeyDictionary dictionary;
	const GbmKeyType *type;
	GbmUsualFloats usual;
} FloatSurvey;

static double
float_of_key(const GbmKeyType *type, uint64 key)
{
	Datum value = gbm_key_to_datum(type, key);

	return type->type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

static uint64
key_of_float(const GbmKeyType *type, double value)
{
	return gbm_key_from_float(type, type->type == FLOAT4OID ? Float4GetDatum((float) value)
	                                                        : Float8GetDatum(value));
}

static uint64
key_of_code(FloatSurvey *survey, uint64 code)
{
	const GbmSegmentColumn *stored = survey->dictionary.column;

	if (code == 0 || code == stored->ncodes - 1)
		return code == 0 ? stored->min_key : stored->max_key;
	return gbm_key_dictionary_get(&survey->dictionary, code);
}

static double
float_of_code(FloatSurvey *survey, uint64 code)
{
	return float_of_key(survey->type, key_of_code(survey, code));
}

static bool
has_usual_exponent(double value)
{
	return isfinite(value) && value != 0 && ilogb(value) >= GBM_LEAST_FLOAT_EXPONENT &&
	       ilogb(value) < GBM_FLOAT_END_EXPONENT;
}

/* Looks at the quartiles first, since the median of values around zero is unusually small. */
static int
typical_exponent(FloatSurvey *survey)
{
	static const int quarters[] = {3, 1, 2, 4, 0};
	uint64 last = survey->dictionary.column->ncodes - 1;
	double low = float_of_code(survey, 0);
	double high = float_of_code(survey, last);

	if (low > 0 && has_usual_exponent(low) && has_usual_exponent(high) &&
	    ilogb(high) - ilogb(low) < FLOAT_EXPONENTS_BELOW)
		return ilogb(high);
	for (int i = 0; i < (int) lengthof(quarters); i++)
	{
		double value = float_of_code(survey, last * quarters[i] / 4);

		if (has_usual_exponent(value))
			return ilogb(value);
	}
	return 0;
}

/* Takes in the values between two keys, which are of one sign.  False if there are none. */
static bool
survey_keys(FloatSurvey *survey, uint64 first_key, uint64 last_key)
{
	GbmCodeRange codes;

	if (!gbm_key_dictionary_find(&survey->dictionary, first_key, last_key, &codes) ||
	    (survey->usual.codes.count > 0 &&
	     codes.first <= survey->usual.codes.items[survey->usual.codes.count - 1].last))
		return false;

	/* A damaged dictionary may hold any key, and the exponents must stay within their limits. */
	double first =
		float_of_key(survey->type, Min(Max(key_of_code(survey, codes.first), first_key), last_key));
	double last =
		float_of_key(survey->type, Min(Max(key_of_code(survey, codes.last), first_key), last_key));
	double least = Min(fabs(first), fabs(last));

	if (survey->usual.codes.count == 0)
		survey->usual.low = first;
	survey->usual.high = last;
	if (least != 0 && (survey->usual.least == 0 || least < survey->usual.least))
		survey->usual.least = least;
	gbm_ranges_add(&survey->usual.codes, codes.first, codes.last);
	return true;
}

GbmUsualFloats
gbm_find_usual_floats(GbmReader *reader, GbmColumnRef ref, int segment)
{
	const GbmKeyType *type = gbm_scope_type(reader->scope, ref);
	FloatSurvey survey;

	survey.type = type;
	survey.usual = (GbmUsualFloats){0};
	gbm_key_dictionary_init(&survey.dictionary, reader, ref, segment);

	/* Keys count the floats, so those of negative values mirror those of positive ones. */
	int exponent = typical_exponent(&survey);
	double small = ldexp(1, Max(exponent - FLOAT_EXPONENTS_BELOW, GBM_LEAST_FLOAT_EXPONENT));
	double large = ldexp(1, Min(exponent + FLOAT_EXPONENTS_ABOVE, GBM_FLOAT_END_EXPONENT));
	uint64 zero = key_of_float(type, 0);
	uint64 near = Max(key_of_float(type, small) - zero, 1);
	uint64 far = key_of_float(type, type->type == FLOAT4OID && large > FLT_MAX ? INFINITY : large) -
	             zero - 1;

	survey_keys(&survey, zero - 1 - far, zero - 1 - near);
	survey.usual.has_negative_zero = survey_keys(&survey, zero - 1, zero - 1);
	survey_keys(&survey, zero, zero);
	survey_keys(&survey, zero + near, zero + far);
	gbm_key_dictionary_end(&survey.dictionary);
	return survey.usual;
}
