/*
 * queries.c
 *	  Times the CPU engine alone, on one core, over a segment shaped like a star schema's facts.
 *
 * Usage: queries [ROWS [NAME]].  It prints nanoseconds a row for each instruction set, as the least
 * processor time of several runs.  Each request is first checked against the oracle, on few rows.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../unit/oracle.h"
#include "engine/cpu/engine.h"

#define CHECKED_ROWS 40000u
#define RUNS 7

enum
{
	CUSTOMER,
	PART,
	SUPPLIER,
	DATE, /* has a dictionary */
	QUANTITY,
	DISCOUNT,
	REVENUE,
	COST,
	COLUMNS
};

static const uint64_t ncodes[COLUMNS] = {600000, 1000000, 40000, 2406, 50, 11, 10400000, 66000};

/* A dimension, of whose keys one in "rarity" passes.  With no groups, it only filters. */
typedef struct Join
{
	uint32_t column;
	uint32_t rarity;
	uint32_t ngroups;
} Join;

typedef struct Case Case;
struct Case
{
	const char *name;
	void (*build)(Query *query, const Case *shape);
	Join joins[4]; /* up to the first of rarity 0 */
};

static Random choices = {1};

static uint32_t
combine(Query *query, uint32_t a, GbmTermOp op, uint32_t b, uint64_t bound)
{
	Terms terms = {0};

	terms_add(&terms, GBM_TERM_CODE, query_add_column(query, a, false), 90000);
	terms_add(&terms, GBM_TERM_CODE, query_add_column(query, b, false), 0);
	terms_add(&terms, op, 0, 0);
	return query_add_computed(query, &terms, bound);
}

/* The fact's key in a map, or with a map its group.  A dictionary's keys are found in a list. */
static uint32_t
join_column(Query *query, const Join *join, uint32_t map)
{
	const Column *column = query_column(query, join->column);
	uint32_t nkeys = (uint32_t) ncodes[join->column];
	Terms terms = {0};

	terms_add(&terms, join->column == DATE ? GBM_TERM_KEY : GBM_TERM_CODE,
	          query_add_column(query, join->column, join->column == DATE), 0);
	if (join->column == DATE)
	{
		terms_add(&terms, GBM_TERM_FIND, query->request.header.nedges, nkeys);
		memcpy(QUERY_EXTEND(query, uint64_t, edges, nkeys), query->sample->blobs[column->keys].data,
		       nkeys * sizeof(uint64_t));
	}
	if (map != GBM_NONE)
		terms_add(&terms, GBM_TERM_LOOK_UP, map, 0);
	return query_add_computed(query, &terms, map != GBM_NONE ? join->ngroups : nkeys);
}

/* Leaves the AND of the joins open.  The dates that pass are consecutive. */
static void
add_joins(Query *query, const Case *shape)
{
	query_add_node(query, GBM_OP_AND, 0);
	for (const Join *join = shape->joins; join < shape->joins + 4 && join->rarity > 0; join++)
	{
		uint32_t nkeys = (uint32_t) ncodes[join->column];
		uint32_t map = query_add_map(query, nkeys, join->ngroups);

		for (uint32_t key = 0; key < nkeys; key++)
		{
			if (join->column == DATE ? key - 3 < nkeys / join->rarity
			                         : random_one_in(&choices, join->rarity))
				query_send_entry(query, key,
				                 join->ngroups > 0 ? key % join->ngroups : GBM_NULL_CODE);
		}
		query_add_mapped(query, join_column(query, join, GBM_NONE), map);
		if (join->ngroups > 0)
			query_add_axis(query, &choices, join_column(query, join, map), GBM_NONE);
	}
}

static void
add_sum(Query *query, uint32_t column)
{
	query_add_measure(query, column, GBM_MEASURE_SUM, false);
}

static void
sum_discounts(Query *query, const Case *shape)
{
	add_joins(query, shape);
	query_add_range(query, DISCOUNT, 1, 3);
	query_add_range(query, QUANTITY, 0, 23);
	query_close_node(query, 0);
	add_sum(query, combine(query, REVENUE, GBM_TERM_MULTIPLY, DISCOUNT, 1u << 27));
}

static void
sum_revenue(Query *query, const Case *shape)
{
	add_joins(query, shape);
	query_close_node(query, 0);
	add_sum(query, REVENUE);
}

static void
sum_profit(Query *query, const Case *shape)
{
	add_joins(query, shape);
	query_close_node(query, 0);
	add_sum(query, combine(query, REVENUE, GBM_TERM_SUBTRACT, COST, 1u << 24));
}

/* A fifth of the rows go into a map, as a dimension's would.  Its keys repeat. */
static void
fill_map(Query *query, const Case *shape)
{
	uint32_t map = query_add_map(query, (uint32_t) ncodes[PART], ncodes[DISCOUNT]);

	query_add_mapped(query, DISCOUNT, map);
	query_add_map_task(query, query_latest_segment(query));
	query_add_range(query, QUANTITY, 0, 9);
	query_add_axis(query, &choices, PART, GBM_NONE);
	query_add_axis(query, &choices, DISCOUNT, GBM_NONE);
}

static void
sum_all_products(Query *query, const Case *shape)
{
	query_add_node(query, GBM_OP_TRUE, 0);
	add_sum(query, combine(query, REVENUE, GBM_TERM_MULTIPLY, DISCOUNT, 1u << 27));
}

static void
sum_case(Query *query, const Case *shape)
{
	Terms terms = {0};

	query_add_node(query, GBM_OP_TRUE, 0);
	query_add_range(query, QUANTITY, 10, 30);
	terms_add(&terms, GBM_TERM_CONSTANT, 0, 0);
	terms_add(&terms, GBM_TERM_CODE, query_add_column(query, REVENUE, false), 5);
	terms_add(&terms, GBM_TERM_CHOOSE, 1, 0);
	add_sum(query, query_add_computed(query, &terms, 1u << 24));
}

static void
compare_columns(Query *query, const Case *shape)
{
	query_add_range(query, combine(query, CUSTOMER, GBM_TERM_COMPARE, PART, 3), 2, 2);
}

static void
sum_floats(Query *query, const Case *shape)
{
	Terms terms = {0};

	query_add_node(query, GBM_OP_TRUE, 0);
	query_add_axis(query, &choices, QUANTITY, GBM_NONE);
	terms_add(&terms, GBM_TERM_KEY, query_add_column(query, SUPPLIER, true), 0);
	terms_add(&terms, GBM_TERM_FIXED_DOUBLE, 62, 0);
	add_sum(query, query_add_computed(query, &terms, UINT64_MAX));
}

static void
count_ranges(Query *query, const Case *shape)
{
	query_add_node(query, GBM_OP_AND, 0);
	query_add_range(query, SUPPLIER, 5000, 9000);
	query_add_range(query, CUSTOMER, 200000, 500000);
	query_close_node(query, 0);
}

static void
count_list(Query *query, const Case *shape)
{
	query_add_random_ranges(query, &choices, PART, 2000);
}

static void
count_groups(Query *query, const Case *shape)
{
	query_add_node(query, GBM_OP_TRUE, 0);
	query_add_axis(query, &choices, QUANTITY, GBM_NONE);
	query_add_axis(query, &choices, DATE, GBM_NONE);
}

static void
sum_groups(Query *query, const Case *shape)
{
	query_add_node(query, GBM_OP_TRUE, 0);
	query_add_axis(query, &choices, DATE, GBM_NONE);
	add_sum(query, REVENUE);
}

static void
sum_few_groups(Query *query, const Case *shape)
{
	query_add_range(query, DATE, 0, 10);
	query_add_axis(query, &choices, QUANTITY, GBM_NONE);
	add_sum(query, REVENUE);
}

static void
sum_keys(Query *query, const Case *shape)
{
	query_add_node(query, GBM_OP_TRUE, 0);
	query_add_measure(query, query_column(query, CUSTOMER)->keys != GBM_NONE ? CUSTOMER : SUPPLIER,
	                  GBM_MEASURE_SUM, true);
}

static const Case cases[] = {
	{"star-1.1", sum_discounts, {{DATE, 7, 0}}},
	{"star-1.2", sum_discounts, {{DATE, 80, 0}}},
	{"star-2.1", sum_revenue, {{PART, 25, 40}, {SUPPLIER, 5, 0}, {DATE, 1, 7}}},
	{"star-2.3", sum_revenue, {{PART, 1000, 1}, {SUPPLIER, 5, 0}, {DATE, 1, 7}}},
	{"star-3.1", sum_revenue, {{CUSTOMER, 5, 5}, {SUPPLIER, 5, 5}, {DATE, 1, 6}}},
	{"star-3.2", sum_revenue, {{CUSTOMER, 25, 10}, {SUPPLIER, 25, 10}, {DATE, 1, 6}}},
	{"star-3.4", sum_revenue, {{CUSTOMER, 125, 2}, {SUPPLIER, 125, 2}, {DATE, 80, 1}}},
	{"star-4.1", sum_profit, {{CUSTOMER, 5, 5}, {SUPPLIER, 5, 0}, {PART, 2, 0}, {DATE, 1, 7}}},
	{"star-4.3", sum_profit, {{SUPPLIER, 25, 10}, {PART, 25, 40}, {CUSTOMER, 5, 0}, {DATE, 4, 2}}},
	{"star-4.3-reversed",
     sum_profit,
     {{DATE, 1, 2}, {CUSTOMER, 5, 0}, {PART, 25, 40}, {SUPPLIER, 25, 10}}},
	{"unfiltered-join", sum_revenue, {{CUSTOMER, 1, 25}, {DATE, 1, 7}}},
	{"fill-a-map", fill_map, {{0}}},
	{"sum-of-products", sum_all_products, {{0}}},
	{"sum-of-case", sum_case, {{0}}},
	{"two-columns", compare_columns, {{0}}},
	{"sum-of-floats", sum_floats, {{0}}},
	{"two-ranges", count_ranges, {{0}}},
	{"long-list", count_list, {{0}}},
	{"many-groups", count_groups, {{0}}},
	{"sum-by-group", sum_groups, {{0}}},
	{"sum-of-few-rows", sum_few_groups, {{0}}},
	{"sum-of-keys", sum_keys, {{0}}},
};

static void
make_facts(Sample *sample, uint32_t nrows)
{
	sample_add_segment(sample, &choices, LAYOUT_FULL_PAGES, 0, nrows)->task.dead = GBM_NONE;
	for (uint32_t i = 0; i < COLUMNS; i++)
		sample_add_column(
			sample, &choices,
			(ColumnShape){GBM_ENCODING_SLICED, ncodes[i], PATTERN_UNIFORM, NULLS_NONE});
}

static Query
make_query(const Sample *sample, const Case *shape)
{
	Query query = query_begin(sample, GBM_OUTPUT_CELLS);

	query_add_task(&query, &sample->segments[0], GBM_NONE);
	shape->build(&query, shape);
	query_finish(&query, false);
	return query;
}

static void *
allocate(GbmHost *host, size_t nbytes)
{
	return malloc(nbytes);
}

static void
release(GbmHost *host, void *memory)
{
	free(memory);
}

/* Returns the nanoseconds that it took.  Exits if it fails, or differs from an expected result. */
static double
evaluate(GbmEngine *engine, const Query *query, const GbmResult *expected)
{
	TestHost host = test_host(query->sample->blobs);
	GbmResult result = result_allocate(&query->request.header);
	const char *fault = gbm_request_check(&query->request);
	clock_t start = clock();

	host.base.allocate = allocate;
	host.base.release = release;
	if (fault == NULL && engine->evaluate(engine, &host.base, &query->request, &result) != GBM_OK)
		fault = engine->message;

	double ns = (double) (clock() - start) * 1e9 / CLOCKS_PER_SEC;

	if (fault == NULL && expected != NULL)
		fault = oracle_compare(&query->request.header, expected, &result);
	if (fault != NULL)
	{
		(void) fprintf(stderr, "%s\n", fault);
		exit(1);
	}
	result_free(&result);
	return ns;
}

static void
run_case(const Sample *small, const Sample *large, const Case *shape)
{
	Query checked = make_query(small, shape);
	Query timed = make_query(large, shape);
	GbmResult expected = oracle_evaluate(&checked);
	GbmEngine engine;

	printf("%-20s", shape->name);
	for (GbmSimdLevel level = 0; gbm_cpu_engine_init_level(&engine, level); level++)
	{
		double least_ns = 1e18;

		evaluate(&engine, &checked, &expected);
		for (int run = 0; run < RUNS; run++)
		{
			double ns = evaluate(&engine, &timed, NULL);

			least_ns = ns < least_ns ? ns : least_ns;
		}
		printf("%9.2f", least_ns / large->segments[0].task.nrows);
	}
	printf("\n");
	result_free(&expected);
	query_free(&checked);
	query_free(&timed);
}

int
main(int argc, char **argv)
{
	unsigned long nrows = argc > 1 ? strtoul(argv[1], NULL, 10) : 4000000;
	static Sample small;
	static Sample large;

	if (nrows < CHECKED_ROWS || nrows > GBM_MAX_SEGMENT_ROWS)
	{
		(void) fprintf(stderr, "usage: %s [ROWS [NAME]], with %u to %u rows\n", argv[0],
		               CHECKED_ROWS, GBM_MAX_SEGMENT_ROWS);
		return 2;
	}
	make_facts(&small, CHECKED_ROWS);
	make_facts(&large, (uint32_t) nrows);
	printf("%-20s%9s%9s%9s\n", "ns a row", "baseline", "AVX2", "AVX-512");
	for (size_t i = 0; i < LENGTH_OF(cases); i++)
	{
		if (argc < 3 || strstr(cases[i].name, argv[2]) != NULL)
			run_case(&small, &large, &cases[i]);
	}
	sample_free(&small);
	sample_free(&large);
	return 0;
}
