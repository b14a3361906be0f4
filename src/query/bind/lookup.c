/*
 * lookup.c
 *	  Makes a lookup table that takes another's result as its key, and tells in which segments an
 *	  engine can use a lookup.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "query/bind/bucket_edges.h"
#include "query/bind/lookup.h"

/* A request has room for those of a join's dimensions, and for as much again. */
#define MAX_LOOKUP_BYTES ((Size) GBM_MAX_MAP_BYTES / 8)

/* Without a dictionary, most codes beyond this many would stand for no row. */
#define MAX_SWEPT_OFFSETS (1u << 22)

/* This leaves room below the limit of a cut, for buckets that are shorter than most. */
#define MAX_BUCKETS (1u << 16)

/* A bucket is split where the zone of any step changes its offset. */
#define DAYS_BETWEEN_OFFSETS 180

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

GbmLookup *
gbm_lookup_by_bucket(GbmLookup *lookup, GbmBucket *bucket)
{
	if (lookup == NULL || bucket == NULL)
		return lookup;

	GbmLookup *made = palloc(sizeof(GbmLookup));

	*made = (GbmLookup){.kind = GBM_LOOKUP_BUCKETED,
	                    .ncodes = lookup->ncodes,
	                    .missing = lookup->missing,
	                    .inner = lookup,
	                    .bucket = bucket,
	                    .bucket_width = gbm_bucket_width(bucket)};
	return made;
}

GbmLookup *
gbm_lookup_by_pair(const GbmLookup *lookup, int second_column)
{
	if (lookup == NULL)
		return NULL;

	GbmLookup *copy = memcpy(palloc(sizeof(GbmLookup)), lookup, sizeof(GbmLookup));

	copy->second_column = second_column;
	return copy;
}

GbmLookup *
gbm_lookup_through(GbmLookup *lookup, const GbmLookup *first, GbmLookup *other)
{
	if (first == other || lookup == first)
		return first == other ? lookup : other;

	GbmLookup *copy = memcpy(palloc(sizeof(GbmLookup)), lookup, sizeof(GbmLookup));

	copy->inner = gbm_lookup_through(lookup->inner, first, other);
	return copy;
}

bool
gbm_lookup_can_cut(const GbmBucket *bucket, double width, const GbmSegmentColumn *column)
{
	double span = (double) (column->max_key - column->min_key);
	double nsplits =
		bucket->nsteps * span / (double) bucket->type->keys_per_day / DAYS_BETWEEN_OFFSETS;

	return column->ncodes == 0 ||
	       (column->min_key >= bucket->first_safe_key && column->max_key <= bucket->last_safe_key &&
	        span / width + nsplits < MAX_BUCKETS);
}

bool
gbm_lookup_serves(const GbmLookup *lookup, const GbmReader *reader, int segment, int column)
{
	const GbmSegmentColumn *stored = &reader->views[0]->segments[segment].columns[column];

	if (lookup->kind == GBM_LOOKUP_CHAINED)
		return gbm_lookup_serves(lookup->inner, reader, segment, column);
	if (lookup->kind == GBM_LOOKUP_PAIRED)
		return gbm_lookup_serves(lookup->halves[0], reader, segment, column) &&
		       gbm_lookup_serves(lookup->halves[1], reader, segment, lookup->second_column);
	if (lookup->kind == GBM_LOOKUP_BUCKETED)
		return gbm_lookup_can_cut(lookup->bucket, lookup->bucket_width, stored);
	if (lookup->kind == GBM_LOOKUP_SWEPT)
		return stored->dictionary.nbytes > 0 || stored->ncodes <= MAX_SWEPT_OFFSETS;
	return gbm_key_is_signed(&reader->scope->indexes[0]->types[column]);
}

bool
gbm_lookup_may_find(const GbmLookup *lookup, const GbmKeyType *type, const GbmSegmentColumn *column)
{
	if (lookup->kind == GBM_LOOKUP_CHAINED)
		return lookup->nentries > 0;
	if (lookup->kind == GBM_LOOKUP_PAIRED)
		return gbm_lookup_may_find(lookup->halves[0], type, column);
	if (lookup->kind == GBM_LOOKUP_SWEPT || lookup->kind == GBM_LOOKUP_BUCKETED ||
	    column->ncodes == 0)
		return column->ncodes > 0;
	return (int64) (column->min_key - type->zero_key) <= lookup->greatest &&
	       (int64) (column->max_key - type->zero_key) >= lookup->least;
}
