/*
 * search.h
 *	  Has an engine try automata on a segment's dictionary of strings.
 */
#ifndef GBM_SEARCH_H
#define GBM_SEARCH_H

#include "query/request/parts.h"

/* With fewer values than this, it is as quick to call the function on each. */
#define GBM_MIN_SEARCHED_VALUES 1024

/*
 * The place in maps[] of the set of the codes whose strings any of the automata accepts, in a
 * column of the current segment.  GBM_NONE unless gbm_parts_add_search() has added it.
 */
extern uint32 gbm_parts_find_search(const GbmRequestParts *parts, const List *automata, int column);
extern uint32 gbm_parts_add_search(GbmRequestParts *parts, const List *automata, int column);

/*
 * Brings such a set to the backend, by a call of its own, as a bit for each code.  If the call
 * fails, the reader's view has expired and the set is empty.
 */
extern uint64 *gbm_search_dictionary(GbmReader *reader, GbmColumnRef ref, int segment,
                                     const List *automata);

#endif
