/*
 * test_decoding.c
 *	  Each of the CPU engine's ways to decode, probe and look up, at the edges where it takes
 *	  another.
 */
#include "suite.h"

/* The columns of the sample that most tests share. */
enum
{
	NARROW,
	MIDDLING,
	WIDE,
	FEW_BITMAPS,
	MANY_BITMAPS
};

static void
finish(const Loaded *loaded, Query *query, const char *label)
{
	query_finish(query, false);
	expect_answer(loaded, query, label);
	query_free(query);
}

static Query
begin(const Loaded *loaded, GbmOutput output)
{
	Query query = query_begin(loaded->sample, output);

	query_add_task(&query, &loaded->sample->segments[0], GBM_NONE);
	return query;
}

static void
load(Loaded *loaded, Sample *sample, Random *random, uint32_t nrows, const ColumnShape *shapes,
     uint32_t ncolumns)
{
	*sample = (Sample){0};
	sample_add_segment(sample, random, LAYOUT_FULL_PAGES, 0, nrows)->task.dead = GBM_NONE;
	for (uint32_t i = 0; i < ncolumns; i++)
		sample_add_column(sample, random, shapes[i]);
	load_sample(loaded, sample);
}

static void
unload(Loaded *loaded, Sample *sample)
{
	unload_sample(loaded);
	sample_free(sample);
}

static void
test_transposing(Random *random)
{
	static const uint64_t last_selected[] = {0, 20, 300, 999};

	for (uint32_t nslices = 1; nslices < 64; nslices += nslices < 34 ? 1 : 7)
	{
		ColumnShape shapes[] = {
			{GBM_ENCODING_SLICED, 1000, PATTERN_UNIFORM, NULLS_NONE},
			{GBM_ENCODING_SLICED, UINT64_C(1) << nslices, PATTERN_UNIFORM, nslices % 2},
		};
		Sample sample;
		Loaded loaded;

		load(&loaded, &sample, random, 2500, shapes, LENGTH_OF(shapes));
		for (uint32_t i = 0; i < LENGTH_OF(last_selected); i++)
		{
			Query query = begin(&loaded, GBM_OUTPUT_ROWS);

			query_add_range(&query, 0, 0, last_selected[i]);
			query_add_axis(&query, random, 1, GBM_NONE);
			finish(&loaded, &query, describe_shape(shapes[1]));
		}
		unload(&loaded, &sample);
	}
	end_test("decoding any number of slices, for few rows and for many");
}

/* The map has its first key and its last, and every third. */
static void
expect_probe(const Loaded *loaded, uint32_t column, uint64_t addend, uint32_t nkeys,
             uint64_t ncodes)
{
	Query query = begin(loaded, GBM_OUTPUT_ROWS);
	uint32_t map = query_add_map(&query, nkeys, 0);
	Terms terms = {0};

	for (uint32_t key = 0; key < nkeys; key++)
	{
		if (key % 3 == 0 || key == nkeys - 1)
			query_send_entry(&query, key, GBM_NULL_CODE);
	}
	terms_add(&terms, GBM_TERM_CODE, query_add_column(&query, column, false), addend);
	query_add_mapped(&query, query_add_computed(&query, &terms, ncodes), map);
	finish(loaded, &query, "a probe");
}

static void
test_probing(const Loaded *loaded)
{
	static const int64_t addends[] = {0,   1,     37,    99,        100,          -1,
	                                  -37, -4999, -5000, 1LL << 32, -(1LL << 32), INT64_MIN};

	for (uint32_t column = NARROW; column <= MANY_BITMAPS; column++)
	{
		for (uint32_t i = 0; i < LENGTH_OF(addends); i++)
			expect_probe(loaded, column, (uint64_t) addends[i], 100, i % 2 ? 100 : UINT64_MAX);
		expect_probe(loaded, column, 1, 100, 4);
		expect_probe(loaded, column, 0, 100, 0);
		expect_probe(loaded, column, 0, 0, 100);
	}
	end_test("a map's keys may lie anywhere among a column's codes, or beyond them");
}

static void
test_map_codes(const Loaded *loaded, Random *random)
{
	static const uint64_t counts[] = {255, 256, 65535, 65536, UINT32_MAX, 1ULL << 32, UINT64_MAX};

	for (uint32_t i = 0; i < LENGTH_OF(counts); i++)
	{
		Query query = begin(loaded, GBM_OUTPUT_ROWS);
		uint32_t map = query_add_map(&query, 5, counts[i]);
		Terms terms = {0};

		query_send_entry(&query, 0, 0);
		query_send_entry(&query, 1, GBM_NULL_CODE);
		query_send_entry(&query, 4, counts[i] - 1);
		query_add_node(&query, GBM_OP_TRUE, 0);
		terms_add(&terms, GBM_TERM_CODE, query_add_column(&query, FEW_BITMAPS, false), 0);
		terms_add(&terms, GBM_TERM_LOOK_UP, map, 0);
		query_add_axis(&query, random, query_add_computed(&query, &terms, UINT64_MAX), GBM_NONE);
		finish(loaded, &query, "a map's codes");
	}
	end_test("a map gives back its greatest code, whatever its width");
}

/* A condition of many nodes, of which few matter. */
static uint32_t
add_large_condition(Query *query, uint64_t last_code)
{
	uint32_t root = query_add_node(query, GBM_OP_OR, 0);

	query_add_range(query, MIDDLING, 0, last_code);

	uint32_t never = query_add_node(query, GBM_OP_AND, 0);

	for (uint32_t i = 0; i < 1200; i++)
		query_add_node(query, GBM_OP_FALSE, 0);
	query_close_node(query, never);
	query_close_node(query, root);
	return root;
}

/* The engine has memory to keep the state of only the first few conditions and programs. */
static void
test_without_spare_memory(Random *random)
{
	static const ColumnShape shapes[] = {
		[NARROW] = {GBM_ENCODING_EQUALITY, 9, PATTERN_RUNS, NULLS_SCATTERED},
		[MIDDLING] = {GBM_ENCODING_SLICED, 5000, PATTERN_UNIFORM, NULLS_NONE},
	};
	Sample sample;
	Loaded loaded;

	load(&loaded, &sample, random, 20, shapes, LENGTH_OF(shapes));

	Query query = begin(&loaded, GBM_OUTPUT_CELLS);
	Terms terms = {0};

	query_add_node(&query, GBM_OP_TRUE, 0);

	uint32_t conditions[] = {add_large_condition(&query, 4000), add_large_condition(&query, 2000)};

	terms_add(&terms, GBM_TERM_NULL, 0, 0);
	for (uint64_t i = 0; i < 120; i++)
	{
		terms_add(&terms, GBM_TERM_CODE, query_add_column(&query, NARROW, false), 10 * i);
		terms_add(&terms, GBM_TERM_CHOOSE, conditions[i % 2], 0);
	}
	query_add_measure(&query, query_add_computed(&query, &terms, 2000), 7, false);

	terms.count = 1;
	while (terms.count + 2 < GBM_MAX_TERMS)
	{
		terms_add(&terms, GBM_TERM_CODE, query_add_column(&query, NARROW, false), terms.count);
		terms_add(&terms, terms.count == 2 ? GBM_TERM_COALESCE : GBM_TERM_ADD, 0, 0);
	}

	uint32_t longest = query_add_computed(&query, &terms, UINT64_MAX);

	for (uint32_t i = 0; i < 100; i++)
		query_add_measure(&query, longest, 7, false);
	finish(&loaded, &query, "more state than fits");
	unload(&loaded, &sample);
	end_test("conditions and value programs beyond the memory for their state");
}

static void
test_large_dictionary(Random *random)
{
	static const ColumnShape shape = {GBM_ENCODING_SLICED, 70000, PATTERN_UNIFORM, NULLS_SCATTERED};
	Sample sample;
	Loaded loaded;
	Terms terms = {0};

	load(&loaded, &sample, random, 70000, &shape, 1);

	Query query = begin(&loaded, GBM_OUTPUT_CELLS);

	query_add_node(&query, GBM_OP_TRUE, 0);
	query_add_axis(&query, random, 0, 50);
	query_add_measure(&query, 0, GBM_MEASURE_SUM, true);
	terms_add(&terms, GBM_TERM_KEY, query_add_column(&query, 0, true), 12345);
	query_add_measure(&query, query_add_computed(&query, &terms, UINT64_MAX), 7, false);
	finish(&loaded, &query, "a large dictionary");
	unload(&loaded, &sample);
	end_test("keys from a dictionary that is too large to keep");
}

void
test_decoding(void)
{
	static const ColumnShape shapes[] = {
		[NARROW] = {GBM_ENCODING_SLICED, 150, PATTERN_UNIFORM, NULLS_SCATTERED},
		[MIDDLING] = {GBM_ENCODING_SLICED, 5000, PATTERN_UNIFORM, NULLS_SCATTERED},
		[WIDE] = {GBM_ENCODING_SLICED, UINT64_C(1) << 32, PATTERN_SKEWED, NULLS_NONE},
		[FEW_BITMAPS] = {GBM_ENCODING_EQUALITY, 7, PATTERN_UNIFORM, NULLS_SCATTERED},
		[MANY_BITMAPS] = {GBM_ENCODING_EQUALITY, 5000, PATTERN_UNIFORM, NULLS_SCATTERED},
	};
	Random random = case_random("decoding", 0);
	Sample sample;
	Loaded loaded;

	test_transposing(&random);
	load(&loaded, &sample, &random, 6000, shapes, LENGTH_OF(shapes));
	test_probing(&loaded);
	test_map_codes(&loaded, &random);
	unload(&loaded, &sample);
	test_without_spare_memory(&random);
	test_large_dictionary(&random);

	expect_random_answers(&random, 140000, 1, suite.quick ? 2 : 8, random_computing_query);
	end_test("random requests with computed columns and maps, over several tiles");
}
