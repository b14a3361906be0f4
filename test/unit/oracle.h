/*
 * oracle.h
 *	  The answer to a request, worked out row by row without looking at any blob but dictionaries.
 */
#ifndef GBM_TEST_ORACLE_H
#define GBM_TEST_ORACLE_H

#include "query.h"

extern GbmResult oracle_evaluate(const Query *query);

/* For each match of the result.  The codes are those of the task's axes, and then of its measures.
 */
typedef void (*MatchVisitor)(const GbmTask *task, const uint64_t *codes, void *argument);
extern void oracle_visit_matches(const Query *query, MatchVisitor visit, void *argument);

extern void oracle_summarize(const Query *query, const GbmMeasure *measure, uint64_t code,
                             GbmSummary *summary);

/* NULL, or the first difference, in a buffer that the next call reuses. */
extern const char *oracle_compare(const GbmRequestHeader *header, const GbmResult *expected,
                                  const GbmResult *got);
extern const char *oracle_compare_summaries(size_t index, const GbmSummary *expected,
                                            const GbmSummary *got);

#endif
