/*
 * cpu_split.h
 *	  Splitting a tile's rows into buckets of codes, by operations on whole bitmaps.
 *
 * This serves axes, and also leaves: the ends of a leaf's ranges are edges, and its matches are
 * the odd buckets.
 */
#ifndef GBM_CPU_SPLIT_H
#define GBM_CPU_SPLIT_H

#include "bitmap/cpu_column.h"

/* A code's bucket is the number of edges at or below it. */
typedef struct GbmEdges
{
	uint32_t count;
	const uint64_t *codes;      /* the edges; or */
	const GbmCodeRange *ranges; /* each range's first code, and the one after its last */
	/* With neither, the edges are 1, 2, 3 and so on, and each code is its own bucket. */
} GbmEdges;

/* Takes some of a bucket's rows, at least one, and may overwrite them. */
typedef void (*GbmBucketVisitor)(GbmEvaluation *ev, uint32_t bucket, GbmTile rows, void *argument);

typedef struct GbmSplit
{
	GbmReader *reader; /* of the whole set */
	uint64_t ncodes;
	GbmEdges edges;
	uint32_t null_bucket; /* or GBM_NONE to drop NULL rows */
	GbmBucketVisitor visit;
	void *argument;
} GbmSplit;

/* Leaves the rows as they were.  Edges from ranges have their even buckets dropped. */
extern void gbm_split(GbmEvaluation *ev, const GbmSplit *split, GbmTile rows);

/* The bucket of a code that is known to be between the buckets low and high. */
extern uint32_t gbm_bucket_between(const GbmEdges *edges, uint64_t code, uint32_t low,
                                   uint32_t high);

static inline uint64_t
gbm_edge(const GbmEdges *edges, uint32_t i)
{
	if (edges->codes != NULL)
		return edges->codes[i];
	if (edges->ranges != NULL)
		return i % 2 == 0 ? edges->ranges[i / 2].first : edges->ranges[i / 2].last + 1;
	return (uint64_t) i + 1;
}

/* Neighbouring rows often share a bucket, so this tries the guess first. */
static inline uint32_t
gbm_bucket_of(const GbmEdges *edges, uint64_t code, uint32_t guess)
{
	if ((guess == 0 || gbm_edge(edges, guess - 1) <= code) &
	    (guess == edges->count || code < gbm_edge(edges, guess)))
		return guess;
	return gbm_bucket_between(edges, code, 0, edges->count);
}

#endif
