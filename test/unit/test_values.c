/*
 * test_values.c
 *	  evaluate() gives the oracle's answers with computed columns and maps: for random requests, for
 *	  the shapes that joins and sums take, and at each limit.
 */
#include <stdlib.h>

#include "oracle.h"
#include "suite.h"

#define NKEYS 3000u
#define FIRST_KEY 700u /* the fact table's code for the dimension's first key */

/* The columns of the fact table, which is the first segment. */
enum
{
	FOREIGN_KEY,
	WIDE_KEY,
	GROUP,
	PRICE,
	WIDEST
};

/* Those of the dimension, whose two segments have half of the keys each. */
enum
{
	PRIMARY_KEY,
	REGION,
	CITY
};

static void
test_random_requests(void)
{
	uint32_t sizes[MAX_BOUNDARIES];
	uint32_t nsizes = boundary_sizes(sizes);

	for (uint32_t i = 0; i < nsizes && sizes[i] < 40000; i++)
	{
		Random random = case_random("computing at boundaries", i);

		expect_random_answers(&random, sizes[i], 1 + i % 2, suite.quick ? 2 : 4,
		                      random_computing_query);
	}
	for (uint32_t i = 0; i < (suite.quick ? 15 : 100); i++)
	{
		Random random = case_random("computing", i);
		uint32_t nrows = 1 + (uint32_t) random_magnitude(&random, 6000);

		expect_random_answers(&random, nrows, 1 + i % 3, 8, random_computing_query);
	}
	end_test("random requests with computed columns and maps");
}

static void
add_code(Query *query, Terms *terms, uint32_t column, uint64_t constant)
{
	terms_add(terms, GBM_TERM_CODE, query_add_column(query, column, false), constant);
}

static uint32_t
shifted(Query *query, uint32_t column, uint64_t constant, uint64_t ncodes)
{
	Terms terms = {0};

	add_code(query, &terms, column, constant);
	return query_add_computed(query, &terms, ncodes);
}

/* Maps the keys of some regions to their cities.  The segments' keys overlap if they repeat. */
static uint32_t
add_dimension(Query *query, Random *random, uint64_t nregions, bool repeats)
{
	uint32_t map = query_add_map(query, NKEYS + 1, 40);

	query_send_entry(query, NKEYS, 39);
	for (uint32_t half = 0; half < 2; half++)
	{
		query_add_map_task(query, &query->sample->segments[1 + half]);
		query_add_range(query, REGION, 0, nregions - 1);
		query_add_axis(query, random,
		               shifted(query, PRIMARY_KEY, half * (NKEYS / 2 - 100 * repeats), NKEYS),
		               GBM_NONE);
		query_add_axis(query, random, repeats ? shifted(query, CITY, 40, 40) : CITY, GBM_NONE);
	}
	return map;
}

static void
expect_star(const Loaded *loaded, Random *random, uint32_t key, uint64_t nregions, bool repeats)
{
	Query query = query_begin(loaded->sample, GBM_OUTPUT_CELLS);
	uint32_t map = add_dimension(&query, random, nregions, repeats);
	uint64_t to_key = 0 - (uint64_t) FIRST_KEY;
	Terms city = {0};
	Terms product = {0};

	query_add_task(&query, &loaded->sample->segments[0], GBM_NONE);
	query_add_mapped(&query, shifted(&query, key, to_key, NKEYS + 1), map);
	add_code(&query, &city, key, to_key);
	terms_add(&city, GBM_TERM_LOOK_UP, map, 0);
	query_add_axis(&query, random, query_add_computed(&query, &city, 40), GBM_NONE);
	query_add_axis(&query, random, GROUP, GBM_NONE);
	add_code(&query, &product, PRICE, 90000);
	add_code(&query, &product, GROUP, 1);
	terms_add(&product, GBM_TERM_MULTIPLY, 0, 0);
	query_add_measure(&query, query_add_computed(&query, &product, 1u << 30), GBM_MEASURE_SUM,
	                  false);
	query_finish(&query, false);

	GbmResult expected = oracle_evaluate(&query);
	uint64_t nmatches = 0;

	for (uint32_t i = 0; i < query.request.maps[map].repeat_cell; i++)
		nmatches += expected.counts[i];
	expect(nmatches > 0 && expected.counts[query.request.maps[map].repeat_cell] == repeats,
	       "the join is not the one that was meant");
	expect_result(loaded, &query, &expected, "a join");
	result_free(&expected);
	query_free(&query);
}

/* The repeats of a map are reported even if the task that reads it has no row in its window. */
static void
expect_repeat_without_rows(const Loaded *loaded)
{
	Query query = query_begin(loaded->sample, GBM_OUTPUT_CELLS);
	uint32_t map = query_add_map(&query, 10, 0);

	query_send_entry(&query, 9, GBM_NULL_CODE);
	query_send_entry(&query, 9, GBM_NULL_CODE);
	query_latest_window(&query)->end_block = query_latest_window(&query)->first_block;
	query_add_task(&query, &loaded->sample->segments[0], GBM_NONE);
	query_add_mapped(&query, GROUP, map);
	query_finish(&query, false);
	expect_result(loaded, &query, &(GbmResult){.counts = (uint64_t[]){0, 1}},
	              "a repeat without rows");
	query_free(&query);
}

/* Keys that would be in the map if they were cut to 32 bits are not. */
static void
expect_far_keys(const Loaded *loaded, uint64_t constant)
{
	Query query = query_begin(loaded->sample, GBM_OUTPUT_CELLS);
	uint32_t map = query_add_map(&query, 7, 0);

	query_send_entry(&query, 3, GBM_NULL_CODE);
	query_add_task(&query, &loaded->sample->segments[0], GBM_NONE);
	query_add_mapped(&query, shifted(&query, FOREIGN_KEY, constant, UINT64_MAX), map);
	query_finish(&query, false);
	expect_result(loaded, &query, &(GbmResult){.counts = (uint64_t[]){0, 0}}, "far keys");
	query_free(&query);
}

static void
test_joins(const Loaded *loaded, Random *random)
{
	expect_star(loaded, random, FOREIGN_KEY, 1, false);
	expect_star(loaded, random, FOREIGN_KEY, 25, false);
	expect_star(loaded, random, FOREIGN_KEY, 25, true);
	expect_star(loaded, random, WIDE_KEY, 25, false);
	expect_repeat_without_rows(loaded);
	expect_far_keys(loaded, UINT64_C(1) << 32);
	expect_far_keys(loaded, UINT64_MAX << 32);
	end_test("joins to a dimension of two segments, with and without repeated keys");
}

static void
finish(const Loaded *loaded, Query *query, const char *label)
{
	query_finish(query, false);
	expect_answer(loaded, query, label);
	query_free(query);
}

/* Floats of any bits, of like size, around zero and the subnormals, and around infinity. */
#define FLOAT_KINDS 4

static void
push_float(Query *query, Terms *terms, uint32_t kind, uint32_t column)
{
	static const uint64_t starts[FLOAT_KINDS] = {0, 0, (UINT64_C(1) << 63) - 3,
	                                             0xFFF0000000000000 - 3};

	add_code(query, terms, kind == 0 ? WIDEST : kind == 1 ? column : GROUP, starts[kind]);
	if (kind == 1)
		terms_add(terms, GBM_TERM_INTEGER_TO_DOUBLE, 0, 0);
}

/* Rows show every bit of each result, which a random program seldom does. */
static void
expect_rounding(const Loaded *loaded, Random *random, GbmTermOp op)
{
	Query query = query_begin(loaded->sample, GBM_OUTPUT_ROWS);
	bool is_binary = gbm_term_arity(op) == 2;

	query_add_task(&query, &loaded->sample->segments[0], GBM_NONE);
	query_add_range(&query, FOREIGN_KEY, 0, 400);
	for (uint32_t kinds = 0; kinds < FLOAT_KINDS * (is_binary ? FLOAT_KINDS : 1); kinds++)
	{
		Terms terms = {0};

		push_float(&query, &terms, kinds % FLOAT_KINDS, PRICE);
		if (is_binary)
			push_float(&query, &terms, kinds / FLOAT_KINDS, FOREIGN_KEY);
		terms_add(&terms, op, 0, 0);
		query_add_axis(&query, random, query_add_computed(&query, &terms, UINT64_MAX), GBM_NONE);
	}
	finish(loaded, &query, "floats");
}

static void
test_floats(const Loaded *loaded, Random *random)
{
	for (GbmTermOp op = GBM_TERM_INTEGER_TO_DOUBLE; op <= GBM_TERM_DOUBLE_TO_SINGLE; op++)
		expect_rounding(loaded, random, op);
	for (GbmTermOp op = GBM_TERM_FLOAT_ADD; op <= GBM_TERM_FLOAT_DIVIDE; op++)
		expect_rounding(loaded, random, op);
	end_test("floats round alike, also among subnormals, infinities and NaNs");
}

/* Fills the stack with columns. */
static void
push_columns(Query *query, Terms *terms)
{
	for (uint32_t i = 0; i < GBM_MAX_VALUE_DEPTH; i++)
		add_code(query, terms, i % 2 ? PRICE : FOREIGN_KEY, i);
}

/* A full stack, under a condition that is as deep as can be and fills a stack of its own. */
static void
expect_deepest(const Loaded *loaded, Random *random)
{
	static const GbmOp operators[] = {GBM_OP_OR, GBM_OP_AND, GBM_OP_NOT};
	Query query = query_begin(loaded->sample, GBM_OUTPUT_ROWS);
	uint32_t nodes[GBM_MAX_PROGRAM_DEPTH - 1];
	Terms inner = {0};
	Terms outer = {0};

	query_add_task(&query, &loaded->sample->segments[0], GBM_NONE);
	query_add_range(&query, GROUP, 0, 0);
	push_columns(&query, &inner);
	for (uint32_t i = 1; i < GBM_MAX_VALUE_DEPTH; i++)
		terms_add(&inner, i % 2 ? GBM_TERM_MULTIPLY : GBM_TERM_SUBTRACT, 0, 0);
	terms_add(&inner, GBM_TERM_BITS, 8, 5);
	for (uint32_t depth = 0; depth < LENGTH_OF(nodes); depth++)
	{
		nodes[depth] = query_add_node(&query, operators[depth % 3], 0);
		if (depth % 3 == 0)
			query_add_range(&query, FOREIGN_KEY, depth * 100, depth * 100 + 50);
		else if (depth % 3 == 1)
			query_add_range(&query, PRICE, depth * 1000, 999999);
	}
	query_add_range(&query, query_add_computed(&query, &inner, 256), 0, 127);
	for (uint32_t depth = 0; depth < LENGTH_OF(nodes); depth++)
		query_close_node(&query, nodes[depth]);
	push_columns(&query, &outer);
	terms_add(&outer, GBM_TERM_CHOOSE, nodes[0], 0);
	for (uint32_t i = 2; i < GBM_MAX_VALUE_DEPTH; i++)
		terms_add(&outer, GBM_TERM_SUBTRACT, 0, 0);
	query_add_axis(&query, random, query_add_computed(&query, &outer, UINT64_MAX), GBM_NONE);
	finish(loaded, &query, "the deepest value program");
}

static void
expect_longest(const Loaded *loaded)
{
	Query query = query_begin(loaded->sample, GBM_OUTPUT_CELLS);
	Terms terms = {0};

	query_add_task(&query, &loaded->sample->segments[1], GBM_NONE);
	query_add_node(&query, GBM_OP_TRUE, 0);
	add_code(&query, &terms, PRIMARY_KEY, 0);
	while (terms.count + 2 < GBM_MAX_TERMS)
	{
		add_code(&query, &terms, REGION, terms.count);
		terms_add(&terms, terms.count % 8 ? GBM_TERM_ADD : GBM_TERM_MULTIPLY, 0, 0);
	}
	terms_add(&terms, GBM_TERM_BITS, 63, 1);
	query_add_measure(&query, query_add_computed(&query, &terms, UINT64_MAX), 7, false);
	finish(loaded, &query, "the longest value program");
}

/* Their cells are few, but together too many for a GPU block's memory. */
static void
expect_most_measures(const Loaded *loaded, Random *random, uint32_t naxes)
{
	Query query = query_begin(loaded->sample, GBM_OUTPUT_CELLS);

	query_add_task(&query, &loaded->sample->segments[1], GBM_NONE);
	query_add_node(&query, GBM_OP_TRUE, 0);
	if (naxes > 0)
		query_add_axis(&query, random, REGION, GBM_NONE);
	for (uint32_t i = 0; i < GBM_MAX_MEASURES; i++)
		query_add_measure(&query, i % 3 ? shifted(&query, CITY, i, 2000) : CITY, 1 + i % 7, false);
	finish(loaded, &query, "the most computed measures");
}

/* All rows, in one cell or in a few, with codes whose sums carry from word to word. */
static void
expect_wide_sums(const Loaded *loaded, Random *random, uint32_t naxes)
{
	Query query = query_begin(loaded->sample, GBM_OUTPUT_CELLS);

	query_add_task(&query, &loaded->sample->segments[0], GBM_NONE);
	query_add_node(&query, GBM_OP_TRUE, 0);
	if (naxes > 0)
		query_add_axis(&query, random, GROUP, GBM_NONE);
	query_add_measure(&query, shifted(&query, WIDEST, 0, UINT64_MAX), 7, false);
	query_add_measure(&query, shifted(&query, GROUP, UINT64_MAX - 8, UINT64_MAX), 7, false);
	query_add_measure(&query, PRICE, GBM_MEASURE_SUM, false);
	finish(loaded, &query, "wide sums");
}

static void
test_limits(const Loaded *loaded, Random *random)
{
	expect_deepest(loaded, random);
	expect_longest(loaded);
	for (uint32_t naxes = 0; naxes < 2; naxes++)
	{
		expect_most_measures(loaded, random, naxes);
		expect_wide_sums(loaded, random, naxes);
	}
	end_test("the deepest and longest value programs, the most measures, and the widest sums");
}

static void
add_table(Sample *sample, Random *random, uint32_t nrows, const ColumnShape *shapes,
          uint32_t ncolumns)
{
	sample_add_segment(sample, random, LAYOUT_VACUUMED, 5, nrows)->task.dead = GBM_NONE;
	for (uint32_t i = 0; i < ncolumns; i++)
		sample_add_column(sample, random, shapes[i]);
}

void
test_values(void)
{
	static const ColumnShape fact[] = {
		[FOREIGN_KEY] = {GBM_ENCODING_SLICED, 4000, PATTERN_UNIFORM, NULLS_SCATTERED},
		[WIDE_KEY] = {GBM_ENCODING_SLICED, UINT64_C(1) << 34, PATTERN_SKEWED, NULLS_NONE},
		[GROUP] = {GBM_ENCODING_EQUALITY, 7, PATTERN_UNIFORM, NULLS_RUNS},
		[PRICE] = {GBM_ENCODING_SLICED, 1000000, PATTERN_UNIFORM, NULLS_NONE},
		[WIDEST] = {GBM_ENCODING_SLICED, UINT64_MAX, PATTERN_UNIFORM, NULLS_SCATTERED},
	};
	static const ColumnShape dimension[] = {
		[PRIMARY_KEY] = {GBM_ENCODING_SLICED, NKEYS / 2, PATTERN_SORTED, NULLS_NONE},
		[REGION] = {GBM_ENCODING_EQUALITY, 25, PATTERN_UNIFORM, NULLS_NONE},
		[CITY] = {GBM_ENCODING_SLICED, 40, PATTERN_UNIFORM, NULLS_SCATTERED},
	};
	Random random = case_random("values", 0);
	Sample sample = {0};
	Loaded loaded;

	test_random_requests();
	add_table(&sample, &random, suite.quick ? 40000 : 140000, fact, LENGTH_OF(fact));
	for (uint32_t half = 0; half < 2; half++)
		add_table(&sample, &random, NKEYS / 2, dimension, LENGTH_OF(dimension));
	load_sample(&loaded, &sample);
	test_joins(&loaded, &random);
	test_floats(&loaded, &random);
	test_limits(&loaded, &random);
	unload_sample(&loaded);
	sample_free(&sample);
}
