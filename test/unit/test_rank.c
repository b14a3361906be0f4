/*
 * test_rank.c
 *	  rank() gives each value its place among the distinct ones.
 */
#include <stdlib.h>
#include <string.h>

#include "engine/check.h"
#include "suite.h"

typedef enum KeyKind
{
	KEYS_NARROW,
	KEYS_ANY,
	KEYS_CLUMPED, /* far apart, with near neighbours */
	KEYS_EXTREME,
	KEYS_DESCENDING,
	KEY_KINDS
} KeyKind;

typedef enum StringKind
{
	STRINGS_ANY,
	STRINGS_OF_ZEROS, /* which differ only in length, or by a rare other byte */
	STRINGS_LONG_PREFIX,
	STRINGS_TWO_LETTERS,
	STRINGS_EMPTY,
	STRING_KINDS
} StringKind;

static int
compare_values(const GbmValues *values, uint32_t a, uint32_t b)
{
	if (values->keys != NULL)
		return (values->keys[a] > values->keys[b]) - (values->keys[a] < values->keys[b]);

	uint32_t a_length = values->starts[a + 1] - values->starts[a];
	uint32_t b_length = values->starts[b + 1] - values->starts[b];
	int order = memcmp(values->bytes + values->starts[a], values->bytes + values->starts[b],
	                   a_length < b_length ? a_length : b_length);

	return order != 0 ? order : (a_length > b_length) - (a_length < b_length);
}

/* These properties leave only one possible ranking. */
static const char *
ranking_fault(const GbmValues *values, const GbmRanking *ranking, uint32_t *at)
{
	if (ranking->ndistinct == 0 || ranking->ndistinct > values->count)
		return "the number of distinct values is impossible";
	for (*at = 0; *at < ranking->ndistinct; ++*at)
	{
		if (ranking->firsts[*at] >= values->count)
			return "a first is no value";
		if (*at > 0 && compare_values(values, ranking->firsts[*at - 1], ranking->firsts[*at]) >= 0)
			return "the firsts do not ascend";
	}
	for (*at = 0; *at < values->count; ++*at)
	{
		uint32_t rank = ranking->ranks[*at];

		if (rank >= ranking->ndistinct || compare_values(values, *at, ranking->firsts[rank]) != 0)
			return "a value has the wrong rank";
		if (ranking->firsts[rank] > *at)
			return "a value comes before its first";
	}
	return NULL;
}

static void
expect_ranking(const GbmValues *values, uint32_t kind, uint32_t nseeds)
{
	GbmEngine *engine = suite.subjects[0].engine;
	GbmRanking ranking = {0, must_allocate(values->count, sizeof(uint32_t)),
	                      must_allocate(values->count, sizeof(uint32_t))};
	TestHost host = test_host(NULL);
	const char *fault = gbm_values_check(values, values->keys ? 0 : values->starts[values->count]);
	uint32_t at = 0;

	if (fault == NULL && engine->rank(engine, &host.base, values, &ranking) != GBM_OK)
		fault = engine->message;
	if (fault == NULL)
		fault = ranking_fault(values, &ranking, &at);
	if (fault == NULL && host.held_bytes != 0)
		fault = "memory was not released";
	if (fault == NULL && !suite.on_gpu &&
	    host.peak_bytes > GBM_BUILD_FIXED_BYTES + (size_t) values->count * GBM_RANK_BYTES_PER_VALUE)
		fault = "too much memory was allocated";
	expect(fault == NULL, "%u values of kind %u, at most %u distinct, %u found: at %u, %s",
	       values->count, kind, nseeds, ranking.ndistinct, at, fault ? fault : "");
	free(ranking.ranks);
	free(ranking.firsts);
}

/* Each value is made from one of nseeds seeds, so that values repeat. */
static void
expect_keys(Random *random, KeyKind kind, uint32_t count, uint32_t nseeds)
{
	uint64_t *keys = must_allocate(count, sizeof(uint64_t));
	uint64_t base = random_next(random);

	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t seed = random_below(random, nseeds);
		uint64_t bits = random_next(&(Random){base + seed});

		if (kind == KEYS_NARROW)
			keys[i] = base / 2 + seed;
		else if (kind == KEYS_CLUMPED)
			keys[i] = bits & UINT64_C(0xC0000001800FFFFF);
		else if (kind == KEYS_EXTREME)
			keys[i] = bits % 2 ? seed / 2 : UINT64_MAX - seed / 2;
		else if (kind == KEYS_DESCENDING)
			keys[i] = (uint64_t) (count - i) * nseeds / count * 1000;
		else
			keys[i] = bits;
	}
	expect_ranking(&(GbmValues){count, keys, NULL, NULL}, kind, nseeds);
	free(keys);
}

#define MAX_STRING_BYTES 300u

static uint32_t
make_string(Random random, StringKind kind, uint8_t *bytes)
{
	static const uint32_t prefixes[] = {7, 8, 9, 63, 64, 65, 129, 280};
	uint32_t prefix = kind == STRINGS_LONG_PREFIX ? RANDOM_PICK(&random, prefixes) : 0;
	uint32_t length = kind == STRINGS_EMPTY ? 0 : prefix + random_below(&random, 20);

	memset(bytes, 'p', prefix);
	for (uint32_t i = prefix; i < length; i++)
	{
		if (kind == STRINGS_OF_ZEROS)
			bytes[i] = random_one_in(&random, 12) ? 0xFF : 0;
		else
			bytes[i] = (uint8_t) random_below(&random, kind == STRINGS_TWO_LETTERS ? 2 : 256);
	}
	return length;
}

static void
expect_strings(Random *random, StringKind kind, uint32_t count, uint32_t nseeds)
{
	uint32_t *starts = must_allocate(count + 1, sizeof(uint32_t));
	uint8_t *bytes = must_allocate(count, kind == STRINGS_LONG_PREFIX ? MAX_STRING_BYTES : 20);
	uint64_t base = random_next(random);

	for (uint32_t i = 0; i < count; i++)
	{
		Random own = {base + random_below(random, nseeds)};

		starts[i + 1] = starts[i] + make_string(own, kind, bytes + starts[i]);
	}
	bytes = must_resize(bytes, starts[count]);
	expect_ranking(&(GbmValues){count, NULL, bytes, starts}, kind, nseeds);
	free(starts);
	free(bytes);
}

void
test_rank(void)
{
	static const uint32_t counts[] = {1, 2, 3, 47, 49, 255, 256, 257, 1000, 4097, 33000, 140000};
	uint32_t ncounts = LENGTH_OF(counts) - (suite.quick ? 2 : 0);

	for (uint32_t strings = 0; strings < 2; strings++)
	{
		Random random = case_random("rank", strings);

		for (uint32_t i = 0; i < ncounts * (strings ? STRING_KINDS : KEY_KINDS); i++)
		{
			uint32_t count = counts[i % ncounts];
			uint32_t seed_counts[] = {1, 5, count / 9 + 1, count / 7 + 1, count, 20 * count};
			uint32_t step = suite.quick || count > 10000 ? 3 : 1;

			for (uint32_t j = step - 1; j < LENGTH_OF(seed_counts); j += step)
			{
				if (strings)
					expect_strings(&random, i / ncounts, count > 50000 ? 50000 : count,
					               seed_counts[j]);
				else
					expect_keys(&random, i / ncounts, count, seed_counts[j]);
			}
		}
		end_test(strings ? "ranking strings" : "ranking keys");
	}
}
