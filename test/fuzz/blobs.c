/*
 * blobs.c
 *	  Fuzzes the checks of blobs, and the CPU engine over blobs that were not checked.
 */
#include <stdlib.h>

#include "../unit/damage.h"
#include "engine/check.h"
#include "engine/wah.h"
#include "input.h"

/* Whatever passes the check is canonical, so it survives expanding and compressing unchanged. */
static void
require_canonical(const GbmBlobInfo *info, const Bytes *blob)
{
	const uint32_t *words = (const uint32_t *) blob->data;
	const uint32_t *starts = words + blob->size / sizeof(uint32_t) - info->nbitmaps - 1;
	uint32_t ngroups = GBM_GROUP_COUNT(info->nrows);
	uint32_t *groups = must_allocate(ngroups, sizeof(uint32_t));

	for (uint32_t i = 0; i < info->nbitmaps && i < 100; i++)
	{
		uint32_t nwords = starts[i + 1] - starts[i];

		if (!gbm_wah_expand(words + starts[i], nwords, groups, ngroups) ||
		    gbm_wah_compress(groups, ngroups, groups) != nwords ||
		    memcmp(groups, words + starts[i], nwords * sizeof(uint32_t)) != 0)
			abort();
	}
	free(groups);
}

int
LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	Input input = {bytes, size};
	Sample sample = {0};
	uint32_t max_rows = take(&input, 1) == 101 ? 300000 : 16000;
	Query query = take_query(&input, &sample, max_rows);

	for (uint32_t n = 0; n < 16 && input.size > 0; n++)
	{
		uint32_t blob = take(&input, 1) % sample.nblobs;

		take_edit(&input, sample.blobs[blob].data, sample.blobs[blob].size);
		if (gbm_blob_check(&sample.infos[blob], sample.blobs[blob].data) == NULL &&
		    sample.infos[blob].kind == GBM_BLOB_BITMAPS)
			require_canonical(&sample.infos[blob], &sample.blobs[blob]);
	}
	evaluate_damaged(&query.request, sample.blobs);

	query_free(&query);
	sample_free(&sample);
	return 0;
}
