/*
 * request.c
 *	  Fuzzes gbm_request_check(): the CPU engine must be safe with any request that passes it.
 */
#include "../unit/damage.h"
#include "input.h"

#define MAX_RESULT_NUMBERS 1000000u

#define BYTES_OF(name, type, check) {(uint8_t *) request->name, header->n##name * sizeof(type)},

static void
edit_request(Input *input, GbmRequest *request)
{
	const GbmRequestHeader *header = &request->header;

	/* The header's counts stay, since the check may assume that the arrays have those lengths. */
	const Bytes parts[] = {
		{(uint8_t *) header, offsetof(GbmRequestHeader, nblobs)},
		GBM_REQUEST_ARRAYS(BYTES_OF)
	};

	for (uint32_t n = 0; n < 6 && input->size > 0; n++)
	{
		const Bytes *part = &parts[take(input, 1) % LENGTH_OF(parts)];

		take_edit(input, part->data, part->size);
	}
}

/* The host's side of the bargain: blobs of the sizes stated, and room for the result. */
static bool
can_serve(const Sample *sample, const GbmRequestHeader *header)
{
	for (uint32_t i = 0; i < sample->nblobs; i++)
	{
		if (sample->infos[i].nbytes > sample->blobs[i].size)
			return false;
	}
	return (uint64_t) header->capacity * (1 + header->row_codes) +
	           5 * (uint64_t) header->nsummaries <=
	       MAX_RESULT_NUMBERS;
}

int
LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	Input input = {bytes, size};
	Sample sample = {0};
	Query query = take_query(&input, &sample, 2000);

	edit_request(&input, &query.request);
	if (gbm_request_check(&query.request) == NULL && can_serve(&sample, &query.request.header))
		evaluate_damaged(&query.request, sample.blobs);

	query_free(&query);
	sample_free(&sample);
	return 0;
}
