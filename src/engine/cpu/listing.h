/*
 * listing.h
 *	  GBM_OUTPUT_ROWS: where a tile's rows go.
 *
 * They go straight into the result, unless jobs run side by side.  Then no job knows where its rows
 * belong, so each lists them in chunks, which are copied once all have ended.
 */
#ifndef GBM_CPU_LISTING_H
#define GBM_CPU_LISTING_H

#include "engine/cpu/evaluation.h"

typedef struct GbmRowChunk GbmRowChunk;

/* One job's rows.  Start it as {.total = ...}. */
struct GbmListing
{
	uint64_t *total; /* of all jobs, from the rows that the result already has */
	uint32_t nrows;
	GbmRowChunk *last;
};

typedef struct GbmRowPlace
{
	GbmTid *tids;
	uint64_t *codes;
} GbmRowPlace;

/* Finds room for the next rows, in ev->listing if there is one.  False if the result overflows. */
extern bool gbm_listing_reserve(GbmEvaluation *ev, uint32_t nrows, GbmRowPlace *place);

/* Copies the rows to the result, where they end before row "end". */
extern void gbm_listing_copy(GbmEvaluation *ev, const GbmListing *listing, uint32_t end);

#endif
