/*
 * oracle.h
 *	  The answer to a request, worked out row by row without looking at any blob but dictionaries.
 */
#ifndef GBM_TEST_ORACLE_H
#define GBM_TEST_ORACLE_H

#include "query.h"

extern GbmResult oracle_evaluate(const Query *query);

/* NULL, or the first difference, in a buffer that the next call reuses. */
extern const char *oracle_compare(const GbmRequestHeader *header, const GbmResult *expected,
                                  const GbmResult *got);

#endif
