/*
 * pattern.h
 *	  The functions behind LIKE and regular expressions, and the patterns on which they cannot fail.
 */
#ifndef GBM_PATTERN_H
#define GBM_PATTERN_H

#include "nodes/primnodes.h"

typedef struct GbmPatternFunction
{
	Oid function; /* of a string and a pattern */
	Oid negator;
	bool is_regex;
	bool ignores_case;
} GbmPatternFunction;

/* Finds a function or its negator.  NULL for any other. */
extern const GbmPatternFunction *gbm_pattern_function(Oid function);

/* Can the function be given any string with this pattern, or with each of this array of them? */
extern bool gbm_patterns_are_safe(const GbmPatternFunction *function, const Const *patterns,
                                  Oid collation);

#endif
