/*
 * test_tally.c
 *	  Engines make the tallies that the oracle does: whole, in portions, and in too little room.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/tally_table.h"
#include "random_tally.h"
#include "suite.h"
#include "tally_oracle.h"

typedef struct Case
{
	const Loaded *loaded;
	Query query;
	TrueTally *truth;
	void *resident[MAX_SAMPLE_BLOBS]; /* only the blobs that the tasks are said to read */
	char label[80];
} Case;

typedef struct Outcome
{
	bool overflowed;
	uint32_t ngroups;
	uint32_t most_groups; /* of one portion */
} Outcome;

/* What the random cases have reached. */
typedef enum Feature
{
	DENSE_KEY,
	HASHED_KEY,
	STRING_KEY,
	SHORTENED_NUMBER,
	HASHED_GROUPS,
	PAIR_BITS,
	PAIR_TABLE,
	KEPT_BACK,
	DIVIDED_GROUPS,
	DIVIDED_ARGUMENTS,
	OUT_OF_MEMORY,
	FITTED_IN_LESS,
	OUT_OF_CAPACITY,
	FEATURES
} Feature;

static uint32_t reached[FEATURES];

static void
supply_blob(uint32_t blob, void *argument)
{
	Case *test = argument;

	test->resident[blob] = test->loaded->resident[blob];
}

/* False if the case cannot be run.  End it anyway. */
static bool
begin_case(Case *test)
{
	const GbmRequest *request = &test->query.request;
	const char *fault = test->loaded->complete ? gbm_request_check(request) : "blobs are missing";

	expect(fault == NULL, "%s was not run: %s", test->label, fault ? fault : "");
	if (fault != NULL)
		return false;
	for (uint32_t i = 0; i < request->header.ntasks; i++)
		gbm_task_visit_blobs(request, &request->tasks[i], supply_blob, test);
	test->truth = true_tally(&test->query);
	return true;
}

static void
end_case(Case *test)
{
	if (test->truth != NULL)
		true_tally_free(test->truth);
	query_free(&test->query);
}

static const char *
add_portion(Case *test, const Subject *subject, uint64_t tally_bytes, Outcome *outcome)
{
	const GbmRequest *request = &test->query.request;
	TestHost host = test_host(test->query.sample->blobs);
	GbmResult result = result_allocate(&request->header);
	const char *fault = gbm_request_check(request);

	host.base.tally_bytes = tally_bytes;
	if (subject->device != NULL)
	{
		host.base.resident = test->resident;
		host.base.read = NULL;
		test_host_lend_threads(&host);
	}
	if (fault == NULL &&
	    subject->engine->evaluate(subject->engine, &host.base, request, &result) != GBM_OK)
		fault = subject->engine->message;
	if (fault == NULL && !result.overflowed)
		fault = true_tally_take(test->truth, &result);
	if (fault == NULL && host.held_bytes != 0)
		fault = "memory was not released";
	if (fault == NULL && subject->device == NULL &&
	    host.peak_bytes > evaluation_bytes(request) + tally_bytes)
		fault = "too much memory was allocated";
	outcome->overflowed |= result.overflowed;
	outcome->ngroups += result.nrows;
	if (result.nrows > outcome->most_groups)
		outcome->most_groups = result.nrows;
	result_free(&result);
	return fault;
}

static void
describe_tally(const GbmRequest *request)
{
	const GbmRequestHeader *header = &request->header;
	const GbmTally *tally = &header->tally;

	note("  %u keys, %u arguments, %u counts, %u summaries, %u seed values, %u terms, %u maps",
	     tally->nkeys, header->ntally_keys - tally->nkeys, tally->ncounts, tally->nsummaries,
	     header->nseeds, header->nterms, header->nmaps);
	note("  %u scores, %u best, descending %u, nulls first %u, divides arguments %u, capacity %u",
	     header->nscores, tally->nbest, tally->is_descending, tally->nulls_first,
	     tally->divides_arguments, header->capacity);
	for (uint32_t k = 0; k < header->ntally_keys && k < 12; k++)
	{
		const GbmTallyKey *key = &request->tally_keys[k];

		note("  key: %.0f %s, %.17g to %.17g", (double) key->nvalues,
		     key->is_string ? "strings" : "numbers", (double) key->least, (double) key->greatest);
	}
}

/*
 * Expects the right groups, unless a portion overflows.  With portions, the first has one bit, and
 * each that follows has one more but the last: together they make up the whole.
 */
static Outcome
expect_groups(Case *test, const Subject *subject, uint64_t tally_bytes, uint32_t nportions,
              const char *how)
{
	GbmTally *tally = &test->query.request.header.tally;
	Outcome outcome = {0};
	const char *fault = NULL;

	for (uint32_t i = 0; i < nportions && fault == NULL; i++)
	{
		tally->portion_bits = i + 1 < nportions ? i + 1 : i;
		tally->portion = (1u << tally->portion_bits) - (i + 1 < nportions ? 2 : 1);
		fault = add_portion(test, subject, tally_bytes, &outcome);
	}
	tally->portion_bits = tally->portion = 0;

	const char *verdict = true_tally_judge(test->truth, nportions == 1);

	fault = fault != NULL || outcome.overflowed ? fault : verdict;
	if (!expect(fault == NULL, "%s, %s, on %s: %s", test->label, how, subject->name,
	            fault ? fault : ""))
		describe_tally(&test->query.request);
	return outcome;
}

static Outcome
expect_to_fit(Case *test, const Subject *subject, uint32_t nportions, const char *how)
{
	Outcome outcome = expect_groups(test, subject, TEST_TALLY_BYTES, nportions, how);

	if (!expect(!outcome.overflowed, "%s, %s, on %s: overflowed", test->label, how, subject->name))
		describe_tally(&test->query.request);
	return outcome;
}

/* Returns the bytes of tables that have room for every row. */
static uint64_t
note_tables(const GbmRequest *request)
{
	uint64_t nrows[GBM_MAX_TALLY_KEYS] = {0};
	GbmTallyLayout layout;

	for (const GbmTask *task = request->tasks; task < request->tasks + request->header.ntasks;
	     task++)
	{
		if (task->sink == GBM_SINK_RESULT)
			nrows[gbm_tally_argument(request, task)] += task->nrows;
	}
	if (!gbm_tally_lay_out(request, nrows, TEST_TALLY_BYTES, &layout))
		return 0;
	reached[HASHED_GROUPS] += layout.groups.nslots > 0;
	for (uint32_t k = 0; k < request->header.ntally_keys; k++)
	{
		const GbmKeyLayout *key = &layout.keys[k];

		reached[key->is_string ? STRING_KEY : key->values.nslots > 0 ? HASHED_KEY : DENSE_KEY]++;
		reached[SHORTENED_NUMBER] += key->earlier.nslots > 0;
		reached[key->pairs.nslots > 0 ? PAIR_TABLE : PAIR_BITS] += k >= layout.tally.nkeys;
	}
	return layout.nwords * sizeof(uint64_t);
}

/* Puts the bounds on scores that groups have. */
static void
aim_conditions(Case *test, Random *random)
{
	const GbmRequestHeader *header = &test->query.request.header;

	for (uint32_t i = header->tally.nbest > 0; i < header->nscores; i++)
	{
		GbmScore *score = &QUERY_EDIT(&test->query, GbmScore, scores)[i];
		double bound = true_tally_some_score(test->truth, score, random);
		uint32_t dice = random_below(random, 5);

		score->least = dice < 2 ? -INFINITY : bound;
		score->greatest = dice > 2 ? INFINITY : bound;
	}
}

static void
try_portions(Case *test, const Subject *subject, uint32_t nportions, bool divides_arguments)
{
	GbmRequestHeader *header = &test->query.request.header;

	if (divides_arguments)
	{
		header->tally.divides_arguments = true;
		header->nscores = header->tally.nbest = 0;
	}

	Outcome outcome = expect_to_fit(test, subject, nportions, "in portions");

	if (divides_arguments)
		reached[DIVIDED_ARGUMENTS] += outcome.ngroups > true_tally_count(test->truth);
	else if (header->nscores == 0 && outcome.ngroups > 1000)
	{
		reached[DIVIDED_GROUPS]++;
		expect(outcome.most_groups < 0.6 * outcome.ngroups, "%s: one portion has %u of %u groups",
		       test->label, outcome.most_groups, outcome.ngroups);
	}
}

/* The capacity is just enough for all groups, and then for a part of those that were returned. */
static void
try_capacities(Case *test, const Subject *subject, Random *random)
{
	GbmRequestHeader *header = &test->query.request.header;

	header->capacity = true_tally_count(test->truth);

	uint32_t ngroups = expect_to_fit(test, subject, 1, "with no row to spare").ngroups;

	header->capacity = ngroups - (ngroups > 0) - (uint32_t) random_magnitude(random, ngroups);
	reached[OUT_OF_CAPACITY] +=
		expect_groups(test, subject, TEST_TALLY_BYTES, 1, "with too few rows").overflowed;
	header->capacity = true_tally_count(test->truth);
}

static void
try_case(Case *test, Random *random)
{
	const GbmRequestHeader *header = &test->query.request.header;
	const Subject *subject = &suite.subjects[random_below(random, 2) * (suite.nsubjects - 1)];
	uint64_t nbytes = note_tables(&test->query.request);
	bool has_arguments = header->ntally_keys > header->tally.nkeys;

	aim_conditions(test, random);

	uint32_t ngroups = expect_to_fit(test, &suite.subjects[0], 1, "whole").ngroups;

	reached[KEPT_BACK] +=
		header->tally.nbest > 0 && ngroups > 0 && ngroups < true_tally_count(test->truth) / 10;
	if (suite.nsubjects > 1)
		expect_to_fit(test, &suite.subjects[1 + random_below(random, suite.nsubjects - 1)], 1,
		              "whole");
	if (random_one_in(random, 2))
	{
		nbytes = random_below64(random, nbytes);
		reached[expect_groups(test, subject, nbytes, 1, "in little memory").overflowed
		            ? OUT_OF_MEMORY
		            : FITTED_IN_LESS]++;
	}
	if (random_one_in(random, 4))
		try_capacities(test, subject, random);
	if (random_one_in(random, 2))
		try_portions(test, subject, 2 + random_below(random, 3),
		             has_arguments && random_one_in(random, 2));
}

static void
try_sample(uint32_t number, uint32_t nrows, uint32_t ncases)
{
	Random random = case_random("tally", number);
	Sample sample = {0};
	Loaded loaded;

	sample_fill_for_tally(&sample, &random, nrows,
	                      1 + number % 3 + (nrows < 1000 ? number % 4 : 0));
	load_sample(&loaded, &sample);
	for (uint32_t i = 0; i < ncases; i++)
	{
		Case test = {.loaded = &loaded, .query = random_tally(&sample, &random)};

		(void) snprintf(test.label, sizeof(test.label), "tally %u of sample %u, %u rows", i, number,
		                nrows);
		if (begin_case(&test))
			try_case(&test, &random);
		end_case(&test);
	}
	unload_sample(&loaded);
	sample_free(&sample);
}

static void
test_random_tallies(void)
{
	static const uint32_t sizes[] = {1, 2, 31, 300, 300, 2000, 2000, 2000, 9000, 9000, 9000};
	uint32_t nsamples = LENGTH_OF(sizes) * (suite.quick ? 1 : suite.on_gpu ? 8 : 3);

	for (uint32_t i = 0; i < nsamples; i++)
		try_sample(i, sizes[i % LENGTH_OF(sizes)], 12);
	for (uint32_t i = 0; i < (suite.on_gpu && !suite.quick ? 4 : 1); i++)
		try_sample(1000 + i, 140000, suite.quick ? 2 : 4);
	for (Feature feature = 0; feature < FEATURES && !suite.quick; feature++)
		expect(reached[feature] > 0, "no tally had feature %u", feature);
	end_test("random tallies");
}

/* One task, which goes by the only column of the sample's only segment. */
static Query
simple_tally(const Sample *sample, GbmTallyKey key, uint32_t dictionary)
{
	Query query = query_begin(sample, GBM_OUTPUT_GROUPS);

	query_add_task(&query, &sample->segments[0], GBM_NONE)->dead = GBM_NONE;
	query_add_node(&query, GBM_OP_TRUE, 0);
	query_add_axis(&query, NULL, 0, GBM_NONE);
	QUERY_EDIT(&query, GbmColumn, columns)->keys = dictionary;
	*QUERY_EXTEND(&query, GbmTallyKey, tally_keys, 1) = key;
	query.request.header.tally = (GbmTally){.nkeys = 1, .ncounts = 1};
	query.request.header.row_codes = 2;
	query.request.header.capacity = (uint32_t) key.nvalues + 1;
	return query;
}

/* Frees the sample. */
static void
expect_from_all(Sample *sample, Query query, const char *label)
{
	Loaded loaded;
	Case test = {.loaded = &loaded, .query = query};

	load_sample(&loaded, sample);
	(void) snprintf(test.label, sizeof(test.label), "%s", label);
	for (uint32_t i = 0; i < suite.nsubjects && (i > 0 || begin_case(&test)); i++)
		expect_to_fit(&test, &suite.subjects[i], 1, "whole");
	end_case(&test);
	unload_sample(&loaded);
	sample_free(sample);
}

/* Nearly all rows are in one group, whose sums carry from every word into the next. */
static void
test_hot_group(void)
{
	Random random = case_random("hot group", 0);
	Sample sample = {0};

	sample_add_segment(&sample, &random, LAYOUT_FULL_PAGES, 0, suite.quick ? 70000 : 300000);
	sample_add_column(&sample, &random,
	                  (ColumnShape){GBM_ENCODING_SLICED, 50000, PATTERN_SKEWED, NULLS_NONE});
	sample_add_column(
		&sample, &random,
		(ColumnShape){GBM_ENCODING_SLICED, UINT64_MAX, PATTERN_UNIFORM, NULLS_SCATTERED});

	Query query =
		simple_tally(&sample, (GbmTallyKey){.greatest = 49999, .nvalues = 50000}, GBM_NONE);

	query_add_measure(&query, 1, GBM_MEASURE_SUM | GBM_MEASURE_MIN | GBM_MEASURE_MAX, false);
	query.request.header.tally.nsummaries = 1;
	query.request.header.row_codes += GBM_SUMMARY_WORDS;
	expect_from_all(&sample, query, "a hot group");
	end_test("a group that has most rows");
}

#define TWIN_WORDS 40
#define TWIN_CANDIDATES 200000u

/* What a table looks at before it compares strings: its entry, and the place in a small table. */
static uint64_t
likeness(const uint64_t *words)
{
	uint64_t hash = TWIN_WORDS * sizeof(uint64_t);

	for (uint32_t i = 0; i < TWIN_WORDS; i++)
		hash = gbm_hash_add(hash, words[i]);
	hash = gbm_hash_finish(hash);
	return gbm_string_entry(0, hash) | (hash >> 54) << 32;
}

static int
compare_numbers(const void *a, const void *b)
{
	return (*(const uint64_t *) a > *(const uint64_t *) b) -
	       (*(const uint64_t *) a < *(const uint64_t *) b);
}

/* Makes two strings that differ only in one word, and are alike.  False if there are none. */
static bool
find_twins(uint64_t twins[2][TWIN_WORDS], uint32_t word)
{
	uint64_t *candidates = must_allocate(TWIN_CANDIDATES, sizeof(uint64_t));
	uint32_t i;

	for (i = 0; i < TWIN_CANDIDATES; i++)
	{
		twins[0][word] = i;
		candidates[i] = likeness(twins[0]) | i;
	}
	qsort(candidates, TWIN_CANDIDATES, sizeof(uint64_t), compare_numbers);
	for (i = 1; i < TWIN_CANDIDATES - 1 && candidates[i] >> 32 != candidates[i - 1] >> 32;)
		i++;
	twins[0][word] = (uint32_t) candidates[i - 1];
	twins[1][word] = (uint32_t) candidates[i];
	free(candidates);
	return likeness(twins[0]) == likeness(twins[1]);
}

static void
test_twins(void)
{
	static const uint32_t differing_words[] = {0, 5, TWIN_WORDS - 1};

	for (uint32_t i = 0; i < LENGTH_OF(differing_words); i++)
	{
		Random random = case_random("twins", i);
		uint64_t twins[2][TWIN_WORDS] = {{0}};
		Bytes strings[] = {{(uint8_t *) twins[0], sizeof(twins[0])},
		                   {(uint8_t *) twins[1], sizeof(twins[1])}};
		Sample sample = {0};

		expect(find_twins(twins, differing_words[i]), "no two strings are alike");
		sample_add_segment(&sample, &random, LAYOUT_FULL_PAGES, 0, 500);
		sample_add_column(
			&sample, &random,
			(ColumnShape){GBM_ENCODING_EQUALITY, 2, PATTERN_UNIFORM, NULLS_SCATTERED});

		uint32_t blob =
			sample_add_blob(&sample, &random, dictionary_of(strings, 2),
		                    (GbmBlobInfo){.kind = GBM_BLOB_STRINGS, .nrows = 500, .nbitmaps = 2});

		expect_from_all(&sample,
		                simple_tally(&sample, (GbmTallyKey){.nvalues = 2, .is_string = true}, blob),
		                "twins");
	}
	end_test("strings whose hashes are alike stay apart");
}

void
test_tally(void)
{
	test_random_tallies();
	test_hot_group();
	test_twins();
}
