/*
 * list_map.h
 *	  Sends a long list of integers once, as a map, in place of its codes for each segment.
 */
#ifndef GBM_LIST_MAP_H
#define GBM_LIST_MAP_H

#include "query/bind/lookup.h"
#include "query/request/parts.h"

#define GBM_MIN_MAPPED_RANGES 1024

/* For a set with that many ranges of keys: are they exact, and may many be in the segment? */
extern bool gbm_list_suits_map(const GbmValueSet *set, const GbmSegmentColumn *column);

/* The request's lookup for such a set's keys, ignoring set->inverted.  NULL if there is no room. */
extern GbmLookup *gbm_parts_list_lookup(GbmRequestParts *parts, const GbmValueSet *set);

#endif
