/*
 * test_encode.c
 *	  encode() writes the very words of the naive encoder.
 */
#include <stdlib.h>
#include <string.h>

#include "engine/check.h"
#include "engine/cpu/simd.h"
#include "naive.h"
#include "suite.h"

#define MAX_NARROWED 150

static void
expect_words(const Bytes *expected, const Bytes *got, ColumnShape shape, uint32_t nrows)
{
	size_t nwords = (expected->size < got->size ? expected->size : got->size) / sizeof(uint32_t);
	const uint32_t *wanted = (const uint32_t *) expected->data;
	const uint32_t *words = (const uint32_t *) got->data;
	size_t at = 0;

	while (at < nwords && wanted[at] == words[at])
		at++;
	if (expect(at == nwords && expected->size == got->size,
	           "%u rows, %s: expected %zu bytes, got %zu", nrows, describe_shape(shape),
	           expected->size, got->size))
		return;
	for (size_t i = at > 0 ? at - 1 : 0; i < nwords && i < at + 3; i++)
		note("  word %zu: expected %08x, got %08x", i, wanted[i], words[i]);
}

static void
expect_bitmaps(const Bytes *expected, GbmCodes codes, ColumnShape shape)
{
	GbmEngine *engine = suite.subjects[0].engine;
	uint32_t nrows = codes.nrows;
	TestHost host = test_host(NULL);
	size_t limit = GBM_BUILD_FIXED_BYTES + (size_t) codes.nentries * GBM_ENCODE_BYTES_PER_ENTRY;

	if (shape.encoding != GBM_ENCODING_SLICED)
		limit += shape.ncodes * GBM_ENCODE_BYTES_PER_EQUALITY_CODE;
	if (codes.narrow != NULL)
		limit += codes.nentries * sizeof(uint64_t);

	expect(gbm_codes_check(&codes) == NULL, "valid codes were rejected");
	if (engine->encode(engine, &host.base, &codes) == GBM_OK)
		expect_words(expected, &host.output, shape, nrows);
	else
		expect(false, "%u rows, %s: %s", nrows, describe_shape(shape), engine->message);
	expect(host.held_bytes == 0 && (suite.on_gpu || host.peak_bytes <= limit),
	       "%u rows, %s: took %zu bytes, kept %zu", nrows, describe_shape(shape), host.peak_bytes,
	       host.held_bytes);

	free(host.output.data);
}

static void
expect_encoding(Random *random, ColumnShape shape, uint32_t nrows)
{
	GbmCodes codes = random_codes(random, shape, nrows);
	Bytes expected = naive_encode(&codes);
	void *narrow = malloc((size_t) codes.nentries * gbm_code_width(&codes) + 1);
	GbmCodes narrowed = codes;

	gbm_simd_widest()->narrow(codes.codes, codes.nentries, GBM_NULL_CODE, gbm_code_width(&codes),
	                          narrow);
	narrowed.codes = NULL;
	narrowed.narrow = narrow;
	expect_bitmaps(&expected, codes, shape);
	expect_bitmaps(&expected, narrowed, shape);

	free(narrow);
	free(expected.data);
	free_codes(&codes);
}

static void
test_excess_bits(void)
{
	Random random = case_random("excess bits", 0);
	ColumnShape shape = {GBM_ENCODING_SLICED, 32, PATTERN_UNIFORM, NULLS_SCATTERED};
	GbmCodes codes = random_codes(&random, shape, 5000);
	Bytes expected = naive_encode(&codes);
	uint64_t *each = (uint64_t *) codes.codes;

	for (uint32_t i = 0; i < codes.nentries; i++)
		each[i] |= (random_next(&random) >> 6) * shape.ncodes;
	expect_bitmaps(&expected, codes, shape);
	free(expected.data);
	free_codes(&codes);
	end_test("slices drop a code's further bits");
}

/* Each length up to a few vectors, with the extremes anywhere in it. */
static void
expect_narrowing(const GbmSimd *simd, uint32_t width, uint32_t count)
{
	Random random = case_random("narrowing", count);
	uint64_t span = UINT64_MAX >> (64 - 8 * width);
	uint64_t base = width < 8 ? (UINT64_C(1) << 63) - span / 2 : 0;
	uint64_t numbers[MAX_NARROWED], differences[MAX_NARROWED], restored[MAX_NARROWED];
	uint32_t least_at = (uint32_t) random_below(&random, count);

	for (uint32_t i = 0; i < count; i++)
		numbers[i] = base + 1 + random_next(&random) % (span - 1);
	numbers[least_at] = base;
	numbers[(least_at + 1 + random_below(&random, count - 1)) % count] = base + span;

	GbmCodeRange range = simd->extremes(numbers, count);

	simd->narrow(numbers, count, base, width, differences);
	simd->unnarrow(differences, count, base, width, restored);
	expect(range.first == base && range.last == base + span &&
	           memcmp(numbers, restored, count * sizeof(uint64_t)) == 0,
	       "%u numbers of %u bytes", count, width);
}

static void
test_narrowing(void)
{
	for (GbmSimdLevel level = 0; level < GBM_SIMD_LEVELS; level++)
		for (uint32_t width = 1; width <= 8 && gbm_simd(level) != NULL; width *= 2)
			for (uint32_t count = 2; count <= MAX_NARROWED; count++)
				expect_narrowing(gbm_simd(level), width, count);
	end_test("narrowing numbers");
}

void
test_encode(void)
{
	static const char *const names[] = {"", "encoding by equality", "encoding in slices",
	                                    "encoding elements"};
	static const uint64_t code_counts[] = {1, 2, 3, 29, 33, 255, 256, 1000};
	uint32_t sizes[MAX_BOUNDARIES];
	uint32_t nsizes = boundary_sizes(sizes);

	test_narrowing();
	test_excess_bits();
	for (GbmEncoding encoding = GBM_ENCODING_EQUALITY; encoding <= GBM_ENCODING_ELEMENTS;
	     encoding++)
	{
		Random random = case_random(names[encoding], 0);

		for (uint32_t i = 0; i < nsizes; i++)
		{
			uint32_t step = suite.quick || sizes[i] > 10000 ? 4 : 1;

			for (Pattern pattern = i % step; pattern < PATTERNS; pattern += step)
			{
				ColumnShape shape = {encoding, RANDOM_PICK(&random, code_counts), pattern, 0};

				shape.nulls = random_below(&random, 2) * random_below(&random, NULLS_KINDS);
				expect_encoding(&random, shape, sizes[i]);
			}
		}
		expect_encoding(&random, (ColumnShape){encoding, 0, PATTERN_UNIFORM, NULLS_ALL}, 100);
		expect_encoding(&random, (ColumnShape){encoding, 500000, PATTERN_UNIFORM, NULLS_NONE},
		                suite.quick ? 20000 : 300000);
		end_test(names[encoding]);
	}

	for (uint32_t i = 0; i < (suite.quick ? 20 : 400); i++)
	{
		Random random = case_random("shapes", i);
		uint32_t nrows = 1 + (uint32_t) random_magnitude(&random, 20000);

		expect_encoding(&random, random_shape(&random, nrows, 64), nrows);
	}
	for (uint32_t nslices = 1; nslices <= GBM_MAX_SLICES; nslices++)
	{
		Random random = case_random("slices", nslices);
		ColumnShape shape = {GBM_ENCODING_SLICED, UINT64_MAX >> (64 - nslices), PATTERN_UNIFORM,
		                     NULLS_SCATTERED};

		expect_encoding(&random, shape, nslices == 64 && !suite.quick ? 100000 : 700);
	}
	end_test("encoding random shapes, and every number of slices");
}
