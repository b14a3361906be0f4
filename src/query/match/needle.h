/*
 * needle.h
 *	  Bytes that a string must contain to match a pattern, and the search for them.
 *
 * A search only rules strings out.  Those that remain are given to the pattern's own function.
 */
#ifndef GBM_NEEDLE_H
#define GBM_NEEDLE_H

#include "query/match/scope.h"

typedef struct GbmNeedle
{
	const char *bytes;
	uint32 nbytes;

	/*
	 * The needle is then ASCII, and is sought in either case.  No string with another character is
	 * ruled out, since a collation may fold that into ASCII.
	 */
	bool ignores_case;

	bool result_without; /* of the condition, for a string that is ruled out */
	Node *column;
} GbmNeedle;

/*
 * For a harmless condition that matches one string column against a literal pattern; else NULL.
 * The column is one of the scope's, or a CoerceToDomainValue.
 */
extern const GbmNeedle *gbm_needle_of(const GbmScope *scope, Node *condition);

/*
 * Tells which of some strings the needle does not rule out.  They lie back to back: the first at
 * the given bytes, and each as far on from there as its start is from starts[0].
 */
extern void gbm_needle_search(const GbmNeedle *needle, const char *bytes, const uint32 *starts,
                              uint32 count, bool *may_match);

#endif
