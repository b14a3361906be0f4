/*
 * needle.h
 *	  Bytes that a string must contain to match a pattern.
 */
#ifndef GBM_NEEDLE_H
#define GBM_NEEDLE_H

/*
 * The longest run of characters that is in every match, or NULL if there is none.  If case is
 * ignored the run is ASCII, and tells only of ASCII strings: a collation may fold others into it.
 */
extern const char *gbm_needle_of(const char *pattern, bool is_regex, bool ignores_case);

#endif
