/*
 * tally_oracle.h
 *	  A tally's groups, worked out row by row, and the judging of an engine's choice among them.
 */
#ifndef GBM_TEST_TALLY_ORACLE_H
#define GBM_TEST_TALLY_ORACLE_H

#include "query.h"

typedef struct TrueTally TrueTally;

/* The query's scores, capacity and portions may change afterwards, but nothing else. */
extern TrueTally *true_tally(const Query *query);
extern void true_tally_free(TrueTally *tally);

/* The groups that have a count other than zero. */
extern uint32_t true_tally_count(const TrueTally *tally);

/* The score that one of those has.  0 if that is NULL, or if there is none. */
extern double true_tally_some_score(const TrueTally *tally, const GbmScore *score, Random *random);

/*
 * Take the result of each portion, and then judge them together, which also forgets them.  Both
 * return NULL, or a fault.  Only a single portion can be held to returning few unwanted groups.
 */
extern const char *true_tally_take(TrueTally *tally, const GbmResult *result);
extern const char *true_tally_judge(TrueTally *tally, bool is_single);

#endif
