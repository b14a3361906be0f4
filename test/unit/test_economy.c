/*
 * test_economy.c
 *	  The CPU engine reads only what it needs.  Bytes and calls are counted; nothing is timed.
 */
#include <inttypes.h>

#include "oracle.h"
#include "suite.h"

#define NROWS (31u * 4096 * 5)

enum
{
	DENSE,
	SORTED,
	RARE
};

static Query
begin(const Sample *sample, GbmOutput output)
{
	Query query = query_begin(sample, output);

	query_add_task(&query, &sample->segments[0], GBM_NONE);
	return query;
}

/* Checks the answer too, and frees the query. */
static TestHost
expect_reading(Query *query, uint64_t max_bytes, const char *label)
{
	const GbmRequestHeader *header = &query->request.header;
	TestHost host = test_host(query->sample->blobs);
	GbmResult expected = oracle_evaluate(query);
	GbmResult result = result_allocate(header);
	GbmEngine engine;

	gbm_cpu_engine_init(&engine);
	expect(engine.evaluate(&engine, &host.base, &query->request, &result) == GBM_OK &&
	           oracle_compare(header, &expected, &result) == NULL,
	       "%s: wrong answer", label);
	expect(host.read_bytes <= max_bytes, "%s: read %" PRIu64 " bytes, more than %" PRIu64, label,
	       host.read_bytes, max_bytes);
	result_free(&expected);
	result_free(&result);
	query_free(query);
	return host;
}

static void
test_short_circuits(const Sample *sample, uint64_t slice_bytes)
{
	Query query = begin(sample, GBM_OUTPUT_CELLS);

	query_add_node(&query, GBM_OP_AND, 0);
	query_add_range(&query, RARE, 1, 1);
	query_add_range(&query, DENSE, 3, 11);
	query_close_node(&query, 0);
	query_finish(&query, false);
	expect_reading(&query, 2000, "a rare value AND a dense column");

	query = begin(sample, GBM_OUTPUT_CELLS);
	query_add_node(&query, GBM_OP_OR, 0);
	query_add_range(&query, RARE, 0, 0);
	query_add_range(&query, DENSE, 3, 11);
	query_close_node(&query, 0);
	query_finish(&query, false);
	expect_reading(&query, 2000, "a common value OR a dense column");

	query = begin(sample, GBM_OUTPUT_CELLS);
	query_add_range(&query, DENSE, 8, 15);
	query_finish(&query, false);
	expect_reading(&query, slice_bytes + 100, "a range that the top slice decides");

	query = begin(sample, GBM_OUTPUT_CELLS);
	query_add_range(&query, SORTED, NROWS / 4 + 1, NROWS / 2 + 1);
	query_finish(&query, false);
	expect_reading(&query,
	               sample->infos[sample->segments[0].columns[SORTED].bitmaps].nbytes * 2 / 3,
	               "a range of a sorted column");
	end_test("operands are not read where they cannot matter");
}

static void
test_early_ends(const Sample *sample, Random *random, uint64_t slice_bytes)
{
	Query query = begin(sample, GBM_OUTPUT_ROWS);

	query_add_range(&query, DENSE, 3, 11);
	query_add_axis(&query, random, DENSE, GBM_NONE);
	query_finish(&query, false);
	query_latest_window(&query)->first_block = query_latest_window(&query)->end_block - 20;
	query_latest_window(&query)->end_block -= 10;

	TestHost host = expect_reading(&query, 12000, "a window of ten blocks");

	expect(host.peak_bytes < 200000, "a small window took %zu bytes", host.peak_bytes);

	query = begin(sample, GBM_OUTPUT_ROWS);
	query_add_range(&query, DENSE, 3, 11);
	query_finish(&query, false);
	query.request.header.capacity = 1000;
	expect_reading(&query, slice_bytes, "rows beyond the capacity");
	end_test("a small window, and an overflow, cost little");
}

static void
test_kept_matches(const Sample *sample, uint64_t slice_bytes)
{
	Query query = begin(sample, GBM_OUTPUT_CELLS);

	query_latest_task(&query)->sink = GBM_SINK_KEPT;
	query_add_range(&query, DENSE, 8, 15);
	for (uint32_t i = 0; i < 5; i++)
	{
		query_add_task(&query, &sample->segments[0], GBM_NONE)->source = 0;
		query_add_node(&query, GBM_OP_TRUE, 0);
	}
	query_finish(&query, false);
	expect_reading(&query, slice_bytes + 100, "five tasks with one source");
	end_test("kept matches are evaluated once");
}

/* A map that holds the keys from 0 to last_key. */
static uint32_t
add_first_keys(Query *query, uint32_t last_key)
{
	uint32_t map = query_add_map(query, 16, 0);

	for (uint32_t key = 0; key <= last_key; key++)
		query_send_entry(query, key, GBM_NULL_CODE);
	return map;
}

static void
test_joins(const Sample *sample, uint64_t slice_bytes)
{
	Query query = begin(sample, GBM_OUTPUT_CELLS);

	query_add_mapped(&query, DENSE, add_first_keys(&query, 7));
	query_finish(&query, false);
	expect_reading(&query, slice_bytes + 100, "a map that the top slice decides");

	/* Only the first of the five tiles takes the leaves in the order given. */
	query = begin(sample, GBM_OUTPUT_CELLS);
	query_add_node(&query, GBM_OP_AND, 0);
	query_add_mapped(&query, DENSE, add_first_keys(&query, 14));
	query_add_range(&query, RARE, 1, 1);
	query_close_node(&query, 0);
	query_finish(&query, false);
	expect_reading(&query, slice_bytes, "a join that drops few rows, before a rare value");
	end_test("a join reads only the slices and the tiles that can matter");
}

void
test_economy(void)
{
	Random random = {1};
	Sample sample = {0};
	uint64_t slice_bytes = GBM_GROUP_COUNT(NROWS) * sizeof(uint32_t);

	sample_add_segment(&sample, &random, LAYOUT_FULL_PAGES, 0, NROWS)->task.dead = GBM_NONE;
	sample_add_column(&sample, &random,
	                  (ColumnShape){GBM_ENCODING_SLICED, 16, PATTERN_UNIFORM, NULLS_NONE});
	sample_add_column(&sample, &random,
	                  (ColumnShape){GBM_ENCODING_SLICED, NROWS, PATTERN_SORTED, NULLS_NONE});
	sample_add_column(&sample, &random,
	                  (ColumnShape){GBM_ENCODING_EQUALITY, 2, PATTERN_ENDS, NULLS_NONE});
	test_short_circuits(&sample, slice_bytes);
	test_early_ends(&sample, &random, slice_bytes);
	test_kept_matches(&sample, slice_bytes);
	test_joins(&sample, slice_bytes);
	sample_free(&sample);
}
