/*
 * automaton.h
 *	  Makes the automata by which an engine tries patterns on a dictionary.
 */
#ifndef GBM_MATCH_AUTOMATON_H
#define GBM_MATCH_AUTOMATON_H

#include "engine/automaton.h"

/* What is done to the ASCII letters of a string before it is compared. */
typedef enum GbmFolding
{
	GBM_FOLD_NONE,
	GBM_FOLD_LOWER,
	GBM_FOLD_UPPER,
	GBM_FOLD_BOTH /* and to those of the pattern */
} GbmFolding;

/*
 * Accepts just the strings that match a pattern of LIKE; but with any folding, none that is not
 * ASCII.  NULL if the pattern is too long, or if bytes cannot decide it in the database's encoding.
 */
extern GbmAutomaton *gbm_automaton_for_like(const char *pattern, GbmFolding folding);

/* Accepts at least the strings that contain these bytes. */
extern GbmAutomaton *gbm_automaton_for_needle(const char *needle, bool ignores_case);

/* Accepts the strings that are not ASCII. */
extern GbmAutomaton *gbm_automaton_for_other_scripts(void);

#endif
