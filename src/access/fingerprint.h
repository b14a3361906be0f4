/*
 * fingerprint.h
 *	  A hash of a row's keys that can be computed from its values, or from a segment's columns.
 *
 * It is the sum of a hash of each distinct entry in each column, so order does not matter.
 */
#ifndef GBM_FINGERPRINT_H
#define GBM_FINGERPRINT_H

#include "segment/entries.h"

/* Leaks into CurrentMemoryContext. */
extern uint64 gbm_fingerprint_values(Relation index, const GbmKeyType *types, const Datum *values,
                                     const bool *isnull);

/* Adds a column's share to the fingerprint of each of its rows. */
extern void gbm_fingerprint_add_column(int column, const GbmEntries *entries, uint64 *fingerprints);

#endif
