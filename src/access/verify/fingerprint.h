/*
 * fingerprint.h
 *	  A hash of a row's keys that can be computed from its values, or from a segment's columns.
 *
 * It is the sum of a hash of each distinct entry in each column, so order does not matter.
 */
#ifndef GBM_FINGERPRINT_H
#define GBM_FINGERPRINT_H

#include "segment/column/entries.h"

/* Leaks into CurrentMemoryContext. */
extern uint64 gbm_fingerprint_values(Relation index, const GbmKeyType *types, const Datum *values,
                                     const bool *isnull);

/* The hash of one entry: a NULL row or element, a 64-bit key, or a detoasted value or element. */
extern uint64 gbm_fingerprint_null(int column, GbmMark mark);
extern uint64 gbm_fingerprint_key(int column, uint64 key);
extern uint64 gbm_fingerprint_value(int column, const GbmKeyType *type, Datum value);

#endif
