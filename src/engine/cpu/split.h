/*
 * split.h
 *	  Splitting a tile's rows into buckets of codes, by operations on whole bitmaps.
 *
 * This serves axes, and also leaves: the ends of a leaf's ranges are edges, and its matches are
 * the odd buckets.
 */
#ifndef GBM_CPU_SPLIT_H
#define GBM_CPU_SPLIT_H

#include "engine/cpu/column.h"

/* A code's bucket is the number of edges at or below it. */
typedef struct GbmEdges
{
	uint32_t count;
	const uint64_t *codes;      /* the edges; or */
	const GbmCodeRange *ranges; /* each range's first code, and the one after its last */
	/* With neither, the edges are 1, 2, 3 and so on, and each code is its own bucket. */
} GbmEdges;

static inline GbmEdges
gbm_edges_of_request(const GbmRequest *request, uint32_t first, uint32_t count)
{
	static const uint64_t no_edges[1];

	return (GbmEdges){.count = count, .codes = count > 0 ? &request->edges[first] : no_edges};
}

/* Takes some of a bucket's rows, at least one, and may overwrite them. */
typedef void (*GbmBucketVisitor)(GbmEvaluation *ev, uint32_t bucket, GbmTile rows, void *argument);

typedef struct GbmSplit
{
	GbmSetReader *reader; /* of the whole set */
	uint64_t ncodes;
	GbmEdges edges;
	uint32_t null_bucket; /* or GBM_NONE to drop NULL rows */
	GbmBucketVisitor visit;
	void *argument;
} GbmSplit;

/* Leaves the rows as they were.  Edges from ranges have their even buckets dropped. */
extern void gbm_split(GbmEvaluation *ev, const GbmSplit *split, GbmTile rows);

extern uint32_t gbm_bucket_of(const GbmEdges *edges, uint64_t code);

/* The buckets of a batch of codes, for listed edges.  That of GBM_NULL_CODE is arbitrary. */
extern void gbm_buckets_of(const GbmEdges *edges, const uint64_t *codes, uint32_t ncodes,
                           uint32_t *buckets);

#endif
