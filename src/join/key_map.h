/*
 * key_map.h
 *	  Makes the lookups through which an engine sees a dimension: its keys, and each of its columns.
 *
 * All of them live in CurrentMemoryContext, and refer to the table or classes that they are made
 * of.
 */
#ifndef GBM_KEY_MAP_H
#define GBM_KEY_MAP_H

#include "join/row_table.h"
#include "query/bind/lookup.h"

/* The dimensions of one join share this many keys, so that their maps fit in one request. */
#define GBM_MAX_JOIN_KEYS (1u << 25)

static inline uint32
gbm_max_keys_of_each(int ndimensions)
{
	return GBM_MAX_JOIN_KEYS / Max(ndimensions, 1);
}

/* Would a map with a place for each integer of this range be small enough? */
extern bool gbm_key_range_fits(int64 least, int64 greatest, bool has_codes, uint32 max_keys);

/* Widens a range, which is empty if *least > *greatest, to take in a table's integer keys. */
extern void gbm_key_range_widen(const GbmRowTable *table, int64 *least, int64 *greatest);

/* Makes a lookup's entries those of a table's keys, which must lie within its range. */
extern void gbm_key_map_enter(GbmLookup *lookup, const GbmRowTable *table);

/*
 * A lookup from the fact table's keys to the classes of the table's rows, or if ncodes is 0, a set
 * of those keys.  NULL if it has more than max_keys.
 */
extern GbmLookup *gbm_key_map_create(const GbmRowTable *table, uint64 ncodes, uint32 max_keys);

/* A set of up to max_keys integers, which may repeat.  Keeps the array, whose codes are NULL. */
extern GbmLookup *gbm_key_set_create(GbmMapEntry *keys, uint32 count, uint32 max_keys);

/* Fills in a column's codes and values.  The codes are NULL if they would take too much memory. */
extern void gbm_key_map_column(GbmLookup *lookup, const GbmClasses *classes, int column,
                               GbmJoinedColumn *joined);

#endif
