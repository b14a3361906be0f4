/*
 * lookup.h
 *	  A table from a column's values to codes, which a request carries as a map.
 *
 * A join makes one for each dimension.  Whatever depends on a dimension's columns is a further
 * lookup, chained to that one.  query/request/maps.h writes them into a request.
 */
#ifndef GBM_LOOKUP_H
#define GBM_LOOKUP_H

#include "query/bind/filter.h"
#include "query/match/joined.h"
#include "query/read/reader.h"

/* How a row gets its key in the map. */
typedef enum GbmLookupKind
{
	GBM_LOOKUP_RANGE,   /* its integer less the least one */
	GBM_LOOKUP_SORTED,  /* the place of that difference in a sorted array */
	GBM_LOOKUP_SWEPT,   /* its code: each segment has a map of its own, made from its values */
	GBM_LOOKUP_CHAINED, /* the code that another lookup gives it */

	/* It has no map of its own.  A row gets the key that another has for the bucket of its time. */
	GBM_LOOKUP_BUCKETED,

	/* Likewise, for the integer whose two digits are the codes that its halves give two columns. */
	GBM_LOOKUP_PAIRED
} GbmLookupKind;

struct GbmRequestParts;
typedef struct GbmLookup GbmLookup;

struct GbmLookup
{
	GbmLookupKind kind;
	uint64 ncodes;  /* 0 for a plain set */
	uint64 missing; /* the code of a row whose key is NULL or absent; may be GBM_NULL_CODE */

	/* The map, unless the lookup is swept */
	uint32 nkeys;
	uint32 nentries;
	GbmMapEntry *entries;
	bool reports_repeats;
	uint32 repeat_cell; /* where it does so, in the result */

	int64 least; /* of the integers */
	int64 greatest;
	const uint64 *sorted;
	const GbmCodeRange *listed; /* the keys of a list, if it was made from those */
	GbmLookup *inner;
	GbmBucket *bucket;
	double bucket_width;
	GbmLookup *halves[2];
	int second_column; /* of the driver, once gbm_lookup_by_pair() has set it */

	/* For a swept lookup: finds the code of a value that is not NULL.  False if there is none. */
	bool (*find)(GbmLookup *lookup, Datum value, uint64 *code);

	/*
	 * If not NULL, fill() adds the tasks that enter more keys into a request's map.  If a request
	 * fails and recover() returns true, that was the fault of those tasks.  The lookup then has all
	 * its keys as entries, and fill is NULL.
	 */
	void (*fill)(GbmLookup *lookup, struct GbmRequestParts *parts, uint32 map);
	bool (*recover)(GbmLookup *lookup);
};

/* The most bytes of entries that a scan's lookups may have. */
extern Size gbm_lookup_memory_limit(void);

/*
 * An empty lookup from the codes of another, in CurrentMemoryContext.  NULL if that context would
 * then exceed the limit.
 */
extern GbmLookup *gbm_lookup_chain(GbmLookup *inner, uint64 ncodes);

/*
 * A lookup of integers, for a column whose bucket is that integer.
 * It is in CurrentMemoryContext.  Returns the lookup itself if either argument is NULL.
 */
extern GbmLookup *gbm_lookup_by_bucket(GbmLookup *lookup, GbmBucket *bucket);

/* A copy of a paired lookup, or NULL for NULL, whose second half reads that column. */
extern GbmLookup *gbm_lookup_by_pair(const GbmLookup *lookup, int second_column);

/* A chain of lookups with another in place of its first link.  The original stays as it is. */
extern GbmLookup *gbm_lookup_through(GbmLookup *lookup, const GbmLookup *first, GbmLookup *other);

/* Can the times of this segment be cut into few enough buckets for such a lookup? */
extern bool gbm_lookup_can_cut(const GbmBucket *bucket, double width,
                               const GbmSegmentColumn *column);

static inline void
gbm_lookup_add(GbmLookup *lookup, uint64 key, uint64 code)
{
	lookup->entries[lookup->nentries++] = (GbmMapEntry){key, code};
}

/* Can an engine look up this column in one of the driver's segments? */
extern bool gbm_lookup_serves(const GbmLookup *lookup, const GbmReader *reader, int segment,
                              int column);

/* False if the segment's bounds show that none of its rows is found. */
extern bool gbm_lookup_may_find(const GbmLookup *lookup, const GbmKeyType *type,
                                const GbmSegmentColumn *column);

/* The number of a joined column's values. */
static inline uint32
gbm_joined_count(const GbmJoinedColumn *column)
{
	return (uint32) column->codes->ncodes;
}

#endif
