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

/* Likewise for a program that the caller has written: the request's terms from the given one on. */
extern uint32 gbm_parts_add_computed(GbmRequestParts *parts, uint32 first_term, uint64 ncodes);

#endif
