/*
 * computed.h
 *	  Writes a quantity into a request, as a column that an engine computes.
 */
#ifndef GBM_COMPUTED_H
#define GBM_COMPUTED_H

#include "query/request/parts.h"
#include "query/value/quantity.h"

/*
 * Adds a column of the current segment whose code is the quantity less the bias, and returns its
 * place in columns[].  The quantity must fit, and the bias must not exceed its low bound.  If it
 * has a choice, gbm_program_write_choices() must follow.
 */
extern uint32 gbm_parts_compute(GbmRequestParts *parts, const GbmQuantity *quantity, int64 bias);

#endif
