/*
 * maps.h
 *	  Writes lookups into a request: the terms that give a row its key, and each map only once.
 */
#ifndef GBM_MAPS_H
#define GBM_MAPS_H

#include "query/bind/lookup.h"
#include "query/request/parts.h"

/*
 * Appends the terms that give the lookup's code for a column of the current segment, which it must
 * serve.  May read the column's dictionary, so check the reader afterwards.
 */
extern void gbm_parts_look_up(GbmRequestParts *parts, GbmLookup *lookup, int column);

/* Likewise adds a computed column that holds the rows' keys, and says in which map. */
extern uint32 gbm_parts_map_keys(GbmRequestParts *parts, GbmLookup *lookup, int column,
                                 uint32 *map);

#endif
