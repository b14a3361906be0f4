/*
 * listing.c
 *	  GBM_OUTPUT_ROWS: where a tile's rows go.
 */
#include "engine/cpu/listing.h"

#include <string.h>

struct GbmRowChunk
{
	GbmRowChunk *previous;
	uint32_t nrows;
	GbmTid tids[]; /* and then the codes */
};

static GbmRowPlace
place_in_result(const GbmEvaluation *ev, size_t row)
{
	size_t row_codes = ev->request->header.row_codes;

	return (GbmRowPlace){ev->result->tids + row,
	                     row_codes > 0 ? ev->result->codes + row * row_codes : NULL};
}

bool
gbm_listing_reserve(GbmEvaluation *ev, uint32_t nrows, GbmRowPlace *place)
{
	const GbmRequestHeader *header = &ev->request->header;
	GbmListing *listing = ev->listing;
	uint64_t total = listing != NULL ? __atomic_add_fetch(listing->total, nrows, __ATOMIC_RELAXED)
	                                 : (uint64_t) ev->result->nrows + nrows;

	if (total > header->capacity)
	{
		ev->result->overflowed = true;
		return false;
	}
	if (listing == NULL)
	{
		*place = place_in_result(ev, ev->result->nrows);
		ev->result->nrows += nrows;
		return true;
	}

	size_t row_bytes = sizeof(GbmTid) + header->row_codes * sizeof(uint64_t);
	GbmRowChunk *chunk =
		gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, sizeof(GbmRowChunk) + nrows * row_bytes);

	chunk->previous = listing->last;
	chunk->nrows = nrows;
	listing->last = chunk;
	listing->nrows += nrows;
	*place = (GbmRowPlace){chunk->tids, chunk->tids + nrows};
	return true;
}

void
gbm_listing_copy(GbmEvaluation *ev, const GbmListing *listing, uint32_t end)
{
	size_t row_codes = ev->request->header.row_codes;

	for (const GbmRowChunk *chunk = listing->last; chunk != NULL; chunk = chunk->previous)
	{
		GbmRowPlace place = place_in_result(ev, end -= chunk->nrows);

		memcpy(place.tids, chunk->tids, chunk->nrows * sizeof(GbmTid));
		if (place.codes != NULL)
			memcpy(place.codes, chunk->tids + chunk->nrows,
			       chunk->nrows * row_codes * sizeof(uint64_t));
		gbm_cpu_work(&ev->call, chunk->nrows * (1 + row_codes) / 2);
	}
}
