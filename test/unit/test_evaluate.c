/*
 * test_evaluate.c
 *	  evaluate() gives the oracle's answers: for random requests, and for the largest of each kind.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "naive.h"
#include "suite.h"

#define TILE_ROWS (31u * 4096)

void
expect_random_answers(Random *random, uint32_t nrows, uint32_t nsegments, uint32_t nqueries,
                      Query (*draw)(const Sample *sample, Random *random))
{
	Sample sample = {0};
	Loaded loaded;
	char label[100];

	sample_fill(&sample, random, nrows, nsegments);
	load_sample(&loaded, &sample);
	for (uint32_t i = 0; i < nqueries; i++)
	{
		Query query = draw(&sample, random);
		GbmRequestHeader *header = &query.request.header;

		(void) snprintf(label, sizeof(label), "request %u over %u rows", i, nrows);

		uint32_t nmatches = expect_answer(&loaded, &query, label);

		/* Again with exactly enough room, or with too little. */
		if (nmatches > 0 && random_one_in(random, 2))
		{
			header->capacity = nmatches - (uint32_t) random_magnitude(random, nmatches + 1);
			expect_answer(&loaded, &query, label);
		}
		query_free(&query);
	}
	unload_sample(&loaded);
	sample_free(&sample);
}

static void
test_random_requests(void)
{
	uint32_t sizes[MAX_BOUNDARIES];
	uint32_t nsizes = boundary_sizes(sizes);

	for (uint32_t i = 0; i < nsizes; i++)
	{
		Random random = case_random("boundaries", i);

		expect_random_answers(&random, sizes[i], 1 + i % 2,
		                      suite.quick        ? 4
		                      : sizes[i] > 60000 ? 7
		                                         : 12,
		                      random_query);
	}
	end_test("random requests over segments of every boundary size");

	for (uint32_t i = 0; i < (suite.quick ? 10 : 100); i++)
	{
		Random random = case_random("several", i);
		uint32_t nrows = 1 + (uint32_t) random_magnitude(&random, 30000);

		expect_random_answers(&random, nrows, 1 + i % MAX_SAMPLE_SEGMENTS, 8, random_query);
	}
	end_test("random requests over several overlapping segments");

	for (uint32_t i = 0; i < (suite.quick ? 6 : 30); i++)
	{
		Random random = case_random("chained", i);
		uint32_t nrows =
			i % 10 == 5 ? TILE_ROWS + 1 : 1 + (uint32_t) random_magnitude(&random, 30000);

		expect_random_answers(&random, nrows, 1 + i % 3, nrows > TILE_ROWS ? 3 : 8,
		                      random_chained_query);
	}
	end_test("chained requests, whose tasks start from the matches that others have kept");
}

/* The columns of the sample that the remaining tests share. */
enum
{
	FEW_EQUALITY,
	FEW_SLICED,
	MANY_EQUALITY,
	MANY_SLICED,
	CLUSTERED_EQUALITY,
	CLUSTERED_SLICED,
	MANY_ELEMENTS,
	WIDEST
};

static Query
begin(const Loaded *loaded, GbmOutput output)
{
	Query query = query_begin(loaded->sample, output);

	/* Without the widest column, which is last, the CPU engine takes its full tiles. */
	query.request.header.nblobs = loaded->sample->segments[0].columns[WIDEST].bitmaps;
	query_add_task(&query, &loaded->sample->segments[0], GBM_NONE);
	return query;
}

static void
finish(const Loaded *loaded, Query *query, const char *label)
{
	GbmRequestHeader *header = &query->request.header;

	for (uint32_t i = 0; i < header->ncolumns; i++)
	{
		if (query->request.columns[i].bitmaps >= header->nblobs)
			header->nblobs = loaded->sample->nblobs;
	}
	query_finish(query, false);
	expect_answer(loaded, query, label);
	query_free(query);
}

static void
test_large_leaves(const Loaded *loaded, Random *random)
{
	for (uint32_t column = MANY_EQUALITY; column <= WIDEST; column++)
	{
		uint64_t ncodes = loaded->sample->segments[0].columns[column].shape.ncodes;
		Query query = begin(loaded, GBM_OUTPUT_ROWS);

		query_add_random_ranges(&query, random, column, column % 2 ? 110000 : 5000);
		finish(loaded, &query, "very many ranges");

		query = begin(loaded, GBM_OUTPUT_ROWS);
		query_add_range(&query, column, ncodes / 7, ncodes - ncodes / 5);
		finish(loaded, &query, "a range of very many codes");
	}
	end_test("leaves of very many ranges and very many codes");
}

static void
test_large_programs(const Loaded *loaded, Random *random)
{
	static const GbmOp operators[] = {GBM_OP_OR, GBM_OP_NOT, GBM_OP_AND, GBM_OP_NOT};
	uint32_t nodes[GBM_MAX_PROGRAM_DEPTH];
	Query query = begin(loaded, GBM_OUTPUT_ROWS);

	for (uint32_t depth = 0; depth < GBM_MAX_PROGRAM_DEPTH - 1; depth++)
	{
		GbmOp op = operators[depth % 4];

		nodes[depth] = query_add_node(&query, op, 0);
		if (op == GBM_OP_OR)
			query_add_range(&query, MANY_EQUALITY, depth * 1000, depth * 1000 + 900);
		else if (op == GBM_OP_AND)
			query_add_range(&query, MANY_SLICED, depth * 100, 99000);
	}
	query_add_random_ranges(&query, random, WIDEST, 2);
	for (uint32_t depth = 0; depth < GBM_MAX_PROGRAM_DEPTH - 1; depth++)
		query_close_node(&query, nodes[depth]);
	finish(loaded, &query, "the deepest program");

	/* So many wide leaves exhaust the memory in which the CPU engine keeps their places. */
	query = begin(loaded, GBM_OUTPUT_ROWS);
	query_add_node(&query, GBM_OP_OR, 0);
	for (uint32_t i = 0; i < (suite.quick ? 8 : 70); i++)
		query_add_range(&query, i % 8 ? MANY_EQUALITY : MANY_ELEMENTS, i * 700, i * 700 + 600);
	query_add_random_ranges(&query, random, MANY_SLICED, 3000);
	query_close_node(&query, 0);
	finish(loaded, &query, "many wide leaves");
	end_test("the deepest program, and one of many wide leaves");
}

static void
test_groups(const Loaded *loaded, Random *random)
{
	static const uint32_t axes[][4] = {
		{FEW_EQUALITY, GBM_NONE, FEW_SLICED, GBM_NONE},
		{CLUSTERED_SLICED, 2000, FEW_EQUALITY, GBM_NONE},
		{CLUSTERED_EQUALITY, 50, FEW_SLICED, 3},
		{MANY_EQUALITY, GBM_NONE, WIDEST, 0},
		{MANY_SLICED, GBM_NONE, FEW_EQUALITY, 1},
		{WIDEST, 500, MANY_EQUALITY, 2},
	};

	for (uint32_t i = 0; i < LENGTH_OF(axes) + 2; i++)
	{
		Query query = begin(loaded, GBM_OUTPUT_CELLS);
		const uint32_t *pair = axes[i % LENGTH_OF(axes)];

		query_add_node(&query, GBM_OP_TRUE, 0);
		query_add_axis(&query, random, pair[0], pair[1]);
		query_add_axis(&query, random, pair[2], pair[3]);
		if (i >= LENGTH_OF(axes))
			query_add_measure(&query, i % 2 ? MANY_SLICED : FEW_SLICED, 7, false);
		else if (i > 2)
			query_add_measure(&query, i % 2 ? MANY_SLICED : MANY_EQUALITY, 7, true);
		finish(loaded, &query, "groups");
	}

	Query query = begin(loaded, GBM_OUTPUT_CELLS);

	query_add_range(&query, FEW_SLICED, 3, 5);
	for (uint32_t i = 0; i < 32; i++)
		query_add_measure(&query, i % 8 == MANY_ELEMENTS ? WIDEST : i % 8, 7 - i / 4 % 8,
		                  i % 3 == 0);
	finish(loaded, &query, "the most measures");

	query = begin(loaded, GBM_OUTPUT_ROWS);
	query_add_range(&query, MANY_SLICED, 0, 5000);
	for (uint32_t i = 0; i < GBM_MAX_ROW_CODES; i++)
		query_add_axis(&query, random, i % 8 == MANY_ELEMENTS ? WIDEST : i % 8, GBM_NONE);
	finish(loaded, &query, "the most codes a row");
	end_test("few and many groups, the most measures, and the most codes a row");
}

static void
test_large_requests(void)
{
	static const ColumnShape shapes[] = {
		[FEW_EQUALITY] = {GBM_ENCODING_EQUALITY, 10, PATTERN_UNIFORM, NULLS_SCATTERED},
		[FEW_SLICED] = {GBM_ENCODING_SLICED, 25, PATTERN_ALMOST_DENSE, NULLS_RUNS},
		[MANY_EQUALITY] = {GBM_ENCODING_EQUALITY, 130000, PATTERN_UNIFORM, NULLS_NONE},
		[MANY_SLICED] = {GBM_ENCODING_SLICED, 100000, PATTERN_UNIFORM, NULLS_SCATTERED},
		[CLUSTERED_EQUALITY] = {GBM_ENCODING_EQUALITY, 3000, PATTERN_SORTED, NULLS_NONE},
		[CLUSTERED_SLICED] = {GBM_ENCODING_SLICED, 1u << 24, PATTERN_SORTED, NULLS_NONE},
		[MANY_ELEMENTS] = {GBM_ENCODING_ELEMENTS, 60000, PATTERN_UNIFORM, NULLS_SCATTERED},
		[WIDEST] = {GBM_ENCODING_SLICED, UINT64_MAX, PATTERN_UNIFORM, NULLS_SCATTERED},
	};
	Random random = case_random("large", 0);
	Sample sample = {0};
	Loaded loaded;

	sample_add_segment(&sample, &random, LAYOUT_VACUUMED, 5,
	                   suite.quick ? TILE_ROWS / 8 : 2 * TILE_ROWS + 999)
		->task.dead = GBM_NONE;
	for (uint32_t i = 0; i < LENGTH_OF(shapes); i++)
		sample_add_column(&sample, &random, shapes[i]);
	load_sample(&loaded, &sample);

	test_large_leaves(&loaded, &random);
	test_large_programs(&loaded, &random);
	test_groups(&loaded, &random);

	unload_sample(&loaded);
	sample_free(&sample);
}

/* So many masks over so many blocks make the CPU engine take a few blocks at a time. */
static void
test_limits(void)
{
	const ColumnShape shape = {GBM_ENCODING_SLICED, 10000, PATTERN_UNIFORM, NULLS_SCATTERED};
	Random random = case_random("limits", 0);
	Sample sample = {0};
	Loaded loaded;

	for (uint32_t i = 0; i < 3; i++)
	{
		sample_add_segment(&sample, &random, i == 2 ? LAYOUT_LARGE_PAGES : LAYOUT_FEW_PER_PAGE,
		                   100 * i, 2500);
		sample_add_column(&sample, &random, shape);
	}
	load_sample(&loaded, &sample);

	Query query = query_begin(&sample, GBM_OUTPUT_ROWS);

	for (uint32_t mask = 0; mask < GBM_MAX_MASKS; mask++)
	{
		query_add_task(&query, &sample.segments[mask % 3], mask);
		query_add_range(&query, 0, mask * 150, mask * 150 + 100);
	}
	for (uint32_t i = 0; i < 3; i++)
	{
		query_add_task(&query, &sample.segments[i], GBM_NONE);

		uint32_t root = query_add_node(&query, GBM_OP_OR, 0);

		for (uint32_t mask = 0; mask < GBM_MAX_MASKS; mask++)
			query_add_node(&query, GBM_OP_MASK, mask);
		query_close_node(&query, root);
	}
	finish(&loaded, &query, "the most masks");

	/* The matches that a task keeps then arrive a few blocks at a time, too. */
	query = query_begin(&sample, GBM_OUTPUT_ROWS);
	query_add_task(&query, &sample.segments[1], GBM_MAX_MASKS - 1);
	query_add_range(&query, 0, 0, 5000);
	query_add_task(&query, &sample.segments[1], GBM_NONE)->sink = GBM_SINK_KEPT;
	query_add_node(&query, GBM_OP_MASK, GBM_MAX_MASKS - 1);
	query_add_task(&query, &sample.segments[2], GBM_NONE);
	query_add_node(&query, GBM_OP_FALSE, 0);
	query_add_task(&query, &sample.segments[1], GBM_NONE)->source = 1;
	query_add_range(&query, 0, 2000, 9000);
	finish(&loaded, &query, "kept matches of the last mask");

	query = query_begin(&sample, GBM_OUTPUT_ROWS);
	query_add_task(&query, &sample.segments[0], GBM_NONE);
	query_add_node(&query, GBM_OP_OR, 0);
	for (uint64_t i = 1; i < GBM_MAX_PROGRAM_NODES; i++)
		query_add_range(&query, 0, 2 * i, 2 * i);
	query_close_node(&query, 0);
	finish(&loaded, &query, "the most nodes");

	unload_sample(&loaded);
	sample_free(&sample);
	end_test("the most masks, and the most nodes");
}

/* Too many rows for the oracle, so the column has few entries, spread up to the very last row. */
static void
test_largest_segment(void)
{
	enum
	{
		NENTRIES = 1000
	};
	uint64_t codes[NENTRIES];
	uint32_t positions[NENTRIES];
	GbmCodes entries = {
		GBM_ENCODING_ELEMENTS, GBM_MAX_SEGMENT_ROWS, NENTRIES, 100, codes, positions};
	GbmEngine *engine = suite.subjects[0].engine;
	TestHost host = test_host(NULL);
	Sample sample = {.nsegments = 1, .nblobs = 1};
	Loaded loaded;

	for (uint32_t i = 0; i < NENTRIES; i++)
	{
		codes[i] = i % 100;
		positions[i] = (uint32_t) ((uint64_t) i * (GBM_MAX_SEGMENT_ROWS - 1) / (NENTRIES - 1));
	}
	sample.blobs[0] = naive_encode(&entries);
	sample.infos[0] = (GbmBlobInfo){{1, 1}, sample.blobs[0].size, GBM_BLOB_BITMAPS, entries.nrows,
	                                101,    entries.encoding};
	sample.segments[0].task =
		(GbmTask){entries.nrows, 0, 99999, 291, GBM_NONE, GBM_NONE, .hidden = GBM_NONE};
	sample.segments[0].columns[0].shape.ncodes = entries.ncodes;
	expect(engine->encode(engine, &host.base, &entries) == GBM_OK &&
	           host.output.size == sample.blobs[0].size &&
	           memcmp(host.output.data, sample.blobs[0].data, host.output.size) == 0,
	       "the largest segment is encoded wrongly");
	free(host.output.data);
	load_sample(&loaded, &sample);

	Query query = query_begin(&sample, GBM_OUTPUT_CELLS);
	uint64_t count = GBM_MAX_SEGMENT_ROWS - 600;

	query_add_task(&query, &sample.segments[0], GBM_NONE)->sink = GBM_SINK_KEPT;
	query_add_node(&query, GBM_OP_NOT, 0);
	query_add_range(&query, 0, 40, 69);
	query_close_node(&query, 0);
	query_add_task(&query, &sample.segments[0], GBM_NONE)->source = 0;
	query_add_node(&query, GBM_OP_NOT, 0);
	query_add_range(&query, 0, 70, 99);
	query_close_node(&query, 2);
	query_finish(&query, false);
	expect_result(&loaded, &query, &(GbmResult){.counts = &count}, "the largest segment");
	query_free(&query);
	unload_sample(&loaded);
	sample_free(&sample);
	end_test("a segment of the most rows");
}

void
test_evaluate(void)
{
	test_random_requests();
	test_large_requests();
	test_limits();
	test_largest_segment();
}
