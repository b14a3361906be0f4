/*
 * test_faults.c
 *	  The CPU engine ends cleanly when any one callback fails, and when blobs are damaged.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "damage.h"
#include "random_tally.h"
#include "suite.h"

typedef enum CallKind
{
	CALL_RANK,
	CALL_ENCODE,
	CALL_EVALUATE
} CallKind;

typedef struct Call
{
	CallKind kind;
	const GbmValues *values;
	const GbmCodes *codes;
	const Query *query;
} Call;

static GbmStatus
make_call(GbmEngine *engine, const Call *call, TestHost *host)
{
	GbmStatus status;

	if (call->kind == CALL_RANK)
	{
		GbmRanking ranking = {0, must_allocate(call->values->count, sizeof(uint32_t)),
		                      must_allocate(call->values->count, sizeof(uint32_t))};

		status = engine->rank(engine, &host->base, call->values, &ranking);
		free(ranking.ranks);
		free(ranking.firsts);
	}
	else if (call->kind == CALL_ENCODE)
	{
		status = engine->encode(engine, &host->base, call->codes);
		free(host->output.data);
	}
	else
	{
		GbmResult result = result_allocate(&call->query->request.header);

		host->blobs = call->query->sample->blobs;
		status = engine->evaluate(engine, &host->base, &call->query->request, &result);
		result_free(&result);
	}
	return status;
}

/* Fails the Nth call of each callback, for every N.  Adds the numbers of calls to totals[]. */
static void
fail_every_callback(Call call, uint64_t *totals)
{
	TestHost whole = test_host(NULL);
	GbmEngine engine;

	gbm_cpu_engine_init(&engine);
	expect(make_call(&engine, &call, &whole) == GBM_OK, "call %u fails by itself", call.kind);
	for (Callback callback = 0; callback < CALLBACKS; callback++)
	{
		GbmStatus expected = callback == CALLBACK_ALLOCATE ? GBM_NO_MEMORY : GBM_STOPPED;

		totals[callback] += whole.ncalls[callback];
		for (uint64_t n = 1; n <= whole.ncalls[callback]; n++)
		{
			TestHost host = test_host(NULL);

			host.failing_call[callback] = n;
			engine.message[0] = '\0';

			GbmStatus status = make_call(&engine, &call, &host);

			expect(status == expected && host.ncalls[callback] == n && host.held_bytes == 0 &&
			           engine.message[0] != '\0',
			       "call %u, use %" PRIu64 " of callback %u: status %u, %zu bytes kept", call.kind,
			       n, callback, status, host.held_bytes);
		}
	}
}

static void
test_failing_builds(void)
{
	static const ColumnShape shapes[] = {
		{GBM_ENCODING_EQUALITY, 3, PATTERN_RUNS, NULLS_NONE},
		{GBM_ENCODING_EQUALITY, 500, PATTERN_SORTED, NULLS_NONE},
		{GBM_ENCODING_SLICED, UINT64_C(1) << 30, PATTERN_RUNS, NULLS_NONE},
		{GBM_ENCODING_SLICED, UINT64_C(1) << 30, PATTERN_SORTED, NULLS_NONE},
	};
	Random random = case_random("failing builds", 0);

	for (uint32_t i = 0; i < LENGTH_OF(shapes); i++)
	{
		GbmCodes codes = random_codes(&random, shapes[i], 140000);
		GbmValues values = {codes.nentries, codes.codes, NULL, NULL};
		uint64_t ranking[CALLBACKS] = {0};
		uint64_t encoding[CALLBACKS] = {0};

		fail_every_callback((Call){.kind = CALL_RANK, .values = &values}, ranking);
		if (i < 3)
			fail_every_callback((Call){.kind = CALL_ENCODE, .codes = &codes}, encoding);
		expect(ranking[CALLBACK_PROCEED] > 0 && (i >= 3 || encoding[CALLBACK_PROCEED] > 0),
		       "%s: never asked whether to proceed", describe_shape(shapes[i]));
		free_codes(&codes);
	}
	end_test("rank and encode survive the failure of any one callback");
}

/* Every third case is a tally. */
static Query
draw_case(Sample *sample, Random *random, uint32_t number, uint32_t nrows, uint32_t nsegments)
{
	if (number % 3 == 2)
	{
		sample_fill_for_tally(sample, random, nrows, nsegments);
		return random_tally(sample, random);
	}
	sample_fill(sample, random, nrows, nsegments);
	return random_query(sample, random);
}

static void
test_failing_requests(void)
{
	uint64_t totals[CALLBACKS] = {0};

	for (uint32_t i = 0; i < 18; i++)
	{
		Random random = case_random("failing requests", i);
		Sample sample = {0};
		Query query = draw_case(&sample, &random, i, i % 3 == 2 ? 30 : 500, 2);

		fail_every_callback((Call){.kind = CALL_EVALUATE, .query = &query}, totals);
		query_free(&query);
		sample_free(&sample);
	}

	Random random = case_random("long request", 0);
	Sample sample = {0};

	sample_add_segment(&sample, &random, LAYOUT_FULL_PAGES, 0, 140000)->task.dead = GBM_NONE;
	sample_add_column(&sample, &random,
	                  (ColumnShape){GBM_ENCODING_SLICED, 5000, PATTERN_UNIFORM, NULLS_NONE});

	Query query = query_begin(&sample, GBM_OUTPUT_CELLS);

	query_add_task(&query, &sample.segments[0], GBM_NONE);
	query_add_range(&query, 0, 0, 3000);
	query_add_measure(&query, 0, GBM_MEASURE_SUM, true);
	query_finish(&query, false);
	fail_every_callback((Call){.kind = CALL_EVALUATE, .query = &query}, totals);
	expect(totals[CALLBACK_PROCEED] > 0, "evaluate never asked whether to proceed");
	query_free(&query);
	sample_free(&sample);
	end_test("evaluate survives the failure of any one callback");
}

static GbmStatus
evaluate_on_threads(const Query *query, TestHost *host)
{
	GbmEngine engine;

	gbm_cpu_engine_init(&engine);
	test_host_lend_threads(host);
	return make_call(&engine, &(Call){.kind = CALL_EVALUATE, .query = query}, host);
}

/* How many calls there are depends on which threads get a job, so a late one may never come. */
static void
test_failing_threads(void)
{
	uint64_t njobs = 0;
	uint64_t nfailures = 0;

	for (uint32_t i = 0; i < 9; i++)
	{
		Random random = case_random("failing threads", i);
		Sample sample = {0};
		Query query = draw_case(&sample, &random, i, i == 0 ? 140000 : 500, 3);
		TestHost whole = test_host(NULL);

		expect(evaluate_on_threads(&query, &whole) == GBM_OK, "request %u fails by itself", i);
		njobs += whole.njobs;
		for (Callback callback = 0; callback < CALLBACKS; callback++)
		{
			for (uint64_t n = 1; n <= whole.ncalls[callback]; n += 1 + n / 4)
			{
				TestHost host = test_host(NULL);

				host.failing_call[callback] = n;

				GbmStatus status = evaluate_on_threads(&query, &host);
				GbmStatus failure = callback == CALLBACK_ALLOCATE ? GBM_NO_MEMORY : GBM_STOPPED;

				nfailures += status != GBM_OK;
				expect(status == (host.ncalls[callback] >= n ? failure : GBM_OK) &&
				           host.held_bytes == 0,
				       "request %u, use %" PRIu64 " of callback %u: status %u", i, n, callback,
				       status);
			}
		}
		query_free(&query);
		sample_free(&sample);
	}
	expect(njobs > 0 && nfailures > 0, "no job ran on a thread, or none failed");
	end_test("a failure on any thread ends the call");
}

static void
damage_word(Random *random, Bytes *blob)
{
	static const uint32_t words[] = {0,          1,          0x7FFFFFFF, 0x80000000, 0xC0000000,
	                                 0x81000001, 0xBFFFFFFF, 0xC0000100, 0xFFFFFFFF};
	size_t nwords = blob->size / sizeof(uint32_t);
	size_t at = random_magnitude(random, nwords);
	uint32_t *word = (uint32_t *) blob->data + (random_one_in(random, 2) ? at : nwords - 1 - at);

	if (random_one_in(random, 2))
		*word = RANDOM_PICK(random, words);
	else
		*word ^= 1u << random_below(random, 32);
}

static void
test_damage(void)
{
	uint32_t nnoticed = 0;

	for (uint32_t i = 0; i < (suite.quick ? 5 : 40); i++)
	{
		Random random = case_random("damage", i);
		Sample sample = {0};
		bool tallies = i % 4 == 3;
		Query queries[12];

		(tallies ? sample_fill_for_tally : sample_fill)(
			&sample, &random, i == 0 ? 140000 : 1 + random_below(&random, tallies ? 2000 : 12000),
			2);
		for (uint32_t round = 0; round < LENGTH_OF(queries); round++)
			queries[round] = (tallies ? random_tally : random_query)(&sample, &random);
		for (uint32_t round = 0; round < LENGTH_OF(queries); round++)
		{
			for (uint32_t n = 0; n < 3; n++)
				damage_word(&random, &sample.blobs[random_below(&random, sample.nblobs)]);
			nnoticed += evaluate_damaged(&queries[round].request, sample.blobs);
			query_free(&queries[round]);
		}
		sample_free(&sample);
	}
	expect(nnoticed > 0, "no damage was ever reported");
	end_test("damaged blobs give an answer or an error, and nothing worse");
}

void
test_faults(void)
{
	test_failing_builds();
	test_failing_requests();
	test_failing_threads();
	test_damage();
}
