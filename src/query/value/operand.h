/*
 * operand.h
 *	  The leaves of a formula as numbers: a single value, or a column of a segment.
 */
#ifndef GBM_OPERAND_H
#define GBM_OPERAND_H

#include "query/read/reader.h"
#include "query/value/number.h"

extern GbmNumber gbm_number_of_value(GbmProof *proof, Oid type, Datum value, bool isnull);

/* May read the column's dictionary, so check the reader afterwards. */
extern GbmNumber gbm_number_of_column(GbmProof *proof, GbmReader *reader, GbmColumnRef ref,
                                      int segment);

/* The column's codes, whatever its type. */
extern const GbmQuantity *gbm_codes_of_column(const GbmSegment *segment, int column);

/* Confines an interval's fields to where no sum of two can overflow. */
extern GbmNumber gbm_interval_number(GbmProof *proof, const GbmQuantity *length,
                                     const GbmQuantity *days, const GbmQuantity *months);

/* What the planner can tell from an index's directory. */
typedef struct GbmOperandSurvey
{
	double unusable_share;  /* of the rows, those in segments where a column has only strays */
	double ndecoded_values; /* that the backend must read from dictionaries */
} GbmOperandSurvey;

/* For the columns that have a bit in the set. */
extern GbmOperandSurvey gbm_survey_operands(const GbmIndex *index, const GbmView *view,
                                            uint32 columns);

#endif
