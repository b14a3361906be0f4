/*
 * facet.h
 *	  Recognises a facet: a query over one table that groups by the elements of one of its arrays.
 *
 * It is written "FROM t, unnest(t.c) e ... GROUP BY e" or "SELECT unnest(c) ... GROUP BY 1".  The
 * element is a key like any other, but its input is the whole array.
 */
#ifndef GBM_FACET_H
#define GBM_FACET_H

#include "aggregate/matcher.h"

/* For the join of a table with an unnest() of its rows, that table.  Else the relation itself. */
extern RelOptInfo *gbm_rel_without_unnest(PlannerInfo *root, RelOptInfo *rel);

/* If the key is the query's element, and the first such, makes it the next key and says so. */
extern bool gbm_facet_match_key(GbmMatcher *matcher, Node *key, Oid sort_operator);

/* Is this the element that a key has been matched as? */
extern bool gbm_is_facet_element(const GbmMatcher *matcher, Node *expr);

/*
 * Once all else is matched: takes in any condition on the element.  False, with the reason
 * recorded, if the query unnests an array in a way that the node does not serve.
 */
extern bool gbm_facet_complete(GbmMatcher *matcher);

#endif
