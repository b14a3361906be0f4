/*
 * joined_number.h
 *	  A joined column as an operand: its codes, or the numbers that they stand for.
 */
#ifndef GBM_JOINED_NUMBER_H
#define GBM_JOINED_NUMBER_H

#include "query/bind/lookup.h"
#include "query/read/reader.h"
#include "query/value/number.h"

/* Can an engine look up the column for the rows of this segment of the driver? */
extern bool gbm_joined_is_served(const GbmJoinedColumn *column, const GbmReader *reader,
                                 int segment);

/* Both are the same for all such segments. */
extern const GbmQuantity *gbm_joined_codes(const GbmJoinedColumn *column);
extern GbmNumber gbm_joined_number(GbmProof *proof, GbmJoinedColumn *column, Oid type);

#endif
