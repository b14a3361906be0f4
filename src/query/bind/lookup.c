/*
 * lookup.c
 *	  Makes a lookup table that takes another's result as its key, and tells in which segments an
 *	  engine can use a lookup.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "query/bind/lookup.h"

/* A request has room for those of a join's dimensions, and for as much again. */
#define MAX_LOOKUP_BYTES ((Size) GBM_MAX_MAP_BYTES / 8)

/* Without a dictionary, most codes beyond this many would stand for no row. */
#define MAX_SWEPT_OFFSETS (1u << 22)

Size
gbm_lookup_memory_limit(void)
{
	return Min(get_hash_memory_limit(), MAX_LOOKUP_BYTES);
}

GbmLookup *
gbm_lookup_chain(GbmLookup *inner, uint64 ncodes)
{
	Size nbytes = inner->ncodes * sizeof(GbmMapEntry);

	if (nbytes > ALLOCSET_SEPARATE_THRESHOLD &&
	    MemoryContextMemAllocated(CurrentMemoryContext, false) + nbytes > gbm_lookup_memory_limit())
		return NULL;

	GbmLookup *lookup = palloc(sizeof(GbmLookup));

	*lookup = (GbmLookup){.kind = GBM_LOOKUP_CHAINED,
	                      .ncodes = ncodes,
	                      .missing = GBM_NULL_CODE,
	                      .nkeys = (uint32) inner->ncodes,
	                      .entries = palloc(nbytes),
	                      .inner = inner};
	return lookup;
}

bool
gbm_lookup_serves(const GbmLookup *lookup, const GbmKeyType *type, const GbmSegmentColumn *column)
{
	if (lookup->kind == GBM_LOOKUP_CHAINED)
		return gbm_lookup_serves(lookup->inner, type, column);
	if (lookup->kind == GBM_LOOKUP_SWEPT)
		return column->dictionary.nbytes > 0 || column->ncodes <= MAX_SWEPT_OFFSETS;
	return gbm_key_is_signed(type);
}

bool
gbm_lookup_may_find(const GbmLookup *lookup, const GbmKeyType *type, const GbmSegmentColumn *column)
{
	if (lookup->kind == GBM_LOOKUP_CHAINED)
		return lookup->nentries > 0;
	if (lookup->kind == GBM_LOOKUP_SWEPT || column->ncodes == 0)
		return column->ncodes > 0;
	return (int64) (column->min_key - type->zero_key) <= lookup->greatest &&
	       (int64) (column->max_key - type->zero_key) >= lookup->least;
}
