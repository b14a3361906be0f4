/*
 * test_formats.c
 *	  WAH words and row maps, against spelt-out examples and against the naive writers.
 */
#include <stdlib.h>
#include <string.h>

#include "engine/row_map.h"
#include "engine/wah.h"
#include "naive.h"
#include "suite.h"

static void
test_wah_example(void)
{
	uint32_t groups[] = {0, 5, 0x7FFFFFFF, 0x7FFFFFFF, 0, 0, 0, 0x7FFFFFFF, 0x40000000, 0, 0};
	const uint32_t expected[] = {0x80000001, 5, 0xC0000002, 0x80000003, 0xC0000001, 0x40000000};
	uint32_t words[LENGTH_OF(groups)];

	expect(gbm_wah_compress(groups, LENGTH_OF(groups), words) == LENGTH_OF(expected) &&
	           memcmp(words, expected, sizeof(expected)) == 0,
	       "the example compresses to other words");
	expect(gbm_wah_compress(groups, 1, words) == 0, "an empty bitmap has words");
	expect(gbm_wah_expand(expected, LENGTH_OF(expected), groups, 9), "an exact fit is refused");
	expect(!gbm_wah_expand(expected, LENGTH_OF(expected), groups, 8), "a long literal is taken");
	expect(!gbm_wah_expand((uint32_t[]){0xFFFFFFFF}, 1, groups, 8), "a long fill is taken");
}

static void
expect_wah(Random *random, Pattern pattern, uint32_t nrows)
{
	GbmCodes bits =
		random_codes(random, (ColumnShape){GBM_ENCODING_SLICED, 2, pattern, NULLS_NONE}, nrows);
	uint32_t ngroups = GBM_GROUP_COUNT(nrows);
	uint32_t *groups = must_allocate(ngroups, sizeof(uint32_t));
	uint32_t *expanded = must_resize(NULL, ngroups * sizeof(uint32_t));
	Bytes expected = naive_encode(&bits);

	for (uint32_t row = 0; row < nrows; row++)
		groups[row / 31] |= (uint32_t) bits.codes[row] << (row % 31);

	uint32_t *words = must_copy(groups, ngroups * sizeof(uint32_t));
	uint32_t nwords = gbm_wah_compress(words, ngroups, words);

	/* The set is an empty NULL bitmap, this bitmap, and three starts. */
	expect((nwords + 3) * sizeof(uint32_t) == expected.size &&
	           memcmp(words, expected.data, nwords * sizeof(uint32_t)) == 0,
	       "%u rows, pattern %u: wrong words", nrows, pattern);
	expect(gbm_wah_expand(words, nwords, expanded, ngroups) &&
	           memcmp(expanded, groups, ngroups * sizeof(uint32_t)) == 0,
	       "%u rows, pattern %u: wrong expansion", nrows, pattern);

	free(words);
	free(expected.data);
	free(expanded);
	free(groups);
	free_codes(&bits);
}

static void
expect_row_map(Random *random, Layout layout, uint32_t nrows)
{
	GbmTid *tids = random_tids(random, layout, random_below(random, 100), nrows);
	Bytes expected = naive_row_map(tids, nrows);
	TestHost host = test_host(NULL);

	expect(gbm_row_map_write(&host.base, tids, nrows) == GBM_OK &&
	           host.output.size == expected.size &&
	           memcmp(host.output.data, expected.data, expected.size) == 0,
	       "%u rows, layout %u: wrong row map", nrows, layout);
	free(host.output.data);

	uint64_t failing = 1 + random_below64(random, host.ncalls[CALLBACK_WRITE]);

	host = test_host(NULL);
	host.failing_call[CALLBACK_WRITE] = failing;
	expect(gbm_row_map_write(&host.base, tids, nrows) == GBM_STOPPED &&
	           host.ncalls[CALLBACK_WRITE] == failing,
	       "%u rows, layout %u: went on after a failed write", nrows, layout);
	free(host.output.data);
	free(expected.data);
	free(tids);
}

void
test_formats(void)
{
	Random random = case_random("formats", 0);
	uint32_t sizes[MAX_BOUNDARIES];
	uint32_t nsizes = boundary_sizes(sizes);

	while (sizes[nsizes - 1] > 40000)
		nsizes--;

	test_wah_example();
	for (uint32_t i = 0; i < nsizes * PATTERNS; i++)
		expect_wah(&random, i % PATTERNS, sizes[i / PATTERNS]);
	end_test("compressing and expanding WAH");

	for (uint32_t i = 0; i < nsizes * LAYOUTS; i++)
		expect_row_map(&random, i % LAYOUTS, sizes[i / LAYOUTS]);
	end_test("writing row maps");
}
