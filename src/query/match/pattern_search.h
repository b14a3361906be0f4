/*
 * pattern_search.h
 *	  How much of a condition on patterns an engine can decide from the bytes of strings.
 */
#ifndef GBM_PATTERN_SEARCH_H
#define GBM_PATTERN_SEARCH_H

#include "query/match/scope.h"

/*
 * A string matches if one of the deciding automata accepts it.  Else it may match if one of the
 * doubting automata does, and only the condition itself can tell.  Any other string does not.
 */
typedef struct GbmPatternSearch
{
	List *deciding; /* of GbmAutomaton */
	List *doubting;
	bool result_of_match; /* the condition's, which gives the opposite for other strings */
	Node *column;
} GbmPatternSearch;

/*
 * For a harmless condition that matches one string column against literal patterns, of which each
 * rules some strings out; else NULL.  The column is one of the scope's, or a CoerceToDomainValue.
 */
extern const GbmPatternSearch *gbm_pattern_search_of(const GbmScope *scope, Node *condition);

#endif
