/*
 * damage.c
 *	  Evaluating requests over blobs that may hold anything.
 */
#include "damage.h"

#include <stdio.h>
#include <stdlib.h>

#include "engine/cpu/engine.h"

#define TALLY_BYTES (1u << 20)

static void
require(bool holds, const char *promise)
{
	if (holds)
		return;
	(void) fprintf(stderr, "broken promise: %s\n", promise);
	abort();
}

/* Callers look codes up in dictionaries, and TIDs in the heap. */
static void
require_usable_rows(const GbmRequest *request, const GbmResult *result)
{
	uint64_t max_ncodes = 0;

	for (uint32_t i = 0; i < request->header.ncolumns; i++)
	{
		if (request->columns[i].ncodes > max_ncodes)
			max_ncodes = request->columns[i].ncodes;
	}
	require(result->nrows <= request->header.capacity, "rows fit the capacity");
	for (uint32_t i = 0; i < result->nrows; i++)
		require(GBM_TID_OFFSET(result->tids[i]) - 1u < GBM_MAX_OFFSET, "offsets are valid");
	for (size_t i = 0; i < (size_t) result->nrows * request->header.row_codes; i++)
		require(result->codes[i] + 1 <= max_ncodes, "codes are valid");
}

/* They look a group's strings up too. */
static void
require_usable_groups(const GbmRequest *request, const GbmResult *result)
{
	const GbmRequestHeader *header = &request->header;

	require(result->nrows <= header->capacity, "groups fit the capacity");
	for (size_t i = 0; i < result->nrows; i++)
	{
		for (uint32_t k = 0; k < header->tally.nkeys; k++)
		{
			uint64_t place = result->codes[i * header->row_codes + k];
			uint32_t blob = GBM_STRING_BLOB(place);

			if (!request->tally_keys[k].is_string || (result->nulls[i] >> k & 1))
				continue;
			require(blob == header->nblobs ||
			            (blob < header->nblobs && request->blobs[blob].kind == GBM_BLOB_STRINGS),
			        "dictionaries are valid");
			require(GBM_STRING_CODE(place) < (blob == header->nblobs
			                                      ? header->tally.nseed_strings
			                                      : gbm_string_count(&request->blobs[blob])),
			        "strings are valid");
		}
	}
}

bool
evaluate_damaged(const GbmRequest *request, const Bytes *blobs)
{
	bool is_tally = request->header.output == GBM_OUTPUT_GROUPS;
	bool noticed = false;
	GbmEngine engine;

	for (GbmSimdLevel level = 0; level < GBM_SIMD_LEVELS; level++)
	{
		if (!gbm_cpu_engine_init_level(&engine, level))
			continue;

		TestHost host = test_host(blobs);
		GbmResult result = result_allocate(&request->header);

		host.base.tally_bytes = is_tally ? TALLY_BYTES : 0;

		GbmStatus status = engine.evaluate(&engine, &host.base, request, &result);

		require(status == GBM_OK || status == GBM_CORRUPT, "damage is reported as such");
		require(host.held_bytes == 0, "memory is released");
		require(host.peak_bytes <= evaluation_bytes(request) + host.base.tally_bytes,
		        "memory is bounded");
		if (status == GBM_OK && !result.overflowed)
			(is_tally ? require_usable_groups : require_usable_rows)(request, &result);
		noticed |= status == GBM_CORRUPT;
		result_free(&result);
	}
	return noticed;
}
