/*
 * automaton.h
 *	  Automata that accept or reject strings of bytes, as the patterns of LIKE do.
 *
 * An automaton has 64 states in a row, a bit for each, and is in a set of them.  A byte takes some
 * states on to the next, lets some stay, and drops the rest.  So a string takes time in proportion
 * to its length, whatever the pattern, and no step can fail.
 */
#ifndef GBM_AUTOMATON_H
#define GBM_AUTOMATON_H

#include "engine/term.h"

#define GBM_AUTOMATON_STATES 64u
#define GBM_BYTE_VALUES 256u

typedef struct GbmMove
{
	uint64_t advance; /* the states that the byte reaches from the one before */
	uint64_t stay;
} GbmMove;

/*
 * Eight bytes, as they lie in memory, which rule out most strings quickly.  Every accepted string
 * has a place where the bytes, under the mask, equal the value, whatever follows the string's end.
 * A mask of zeros says nothing.
 */
typedef struct GbmAnchor
{
	uint64_t mask;
	uint64_t value;
} GbmAnchor;

typedef struct GbmAutomaton
{
	GbmMove moves[GBM_BYTE_VALUES];
	uint64_t initial;
	uint64_t accepting; /* a string is accepted if it ends in any of these */
	GbmAnchor anchor;
} GbmAutomaton;

GBM_SHARED_FUNCTION uint64_t
gbm_move(uint64_t states, GbmMove move)
{
	return (states << 1 & move.advance) | (states & move.stay);
}

/* The states after some more of a string. */
static inline uint64_t
gbm_automaton_feed(const GbmAutomaton *automaton, uint64_t states, const uint8_t *bytes,
                   size_t nbytes)
{
	for (size_t i = 0; i < nbytes && states != 0; i++)
		states = gbm_move(states, automaton->moves[bytes[i]]);
	return states;
}

static inline bool
gbm_automaton_accepts(const GbmAutomaton *automaton, const uint8_t *bytes, size_t nbytes)
{
	return (gbm_automaton_feed(automaton, automaton->initial, bytes, nbytes) &
	        automaton->accepting) != 0;
}

#endif
