/*
 * test_request_checks.c
 *	  gbm_request_check() names each way in which one field can spoil a valid request.
 */
#include <stdlib.h>

#include "suite.h"

#define MAX_ITEMS 8
#define ARRAY(name, type, check) type name[MAX_ITEMS];

typedef struct Parts
{
	GbmRequestHeader header;
	GBM_REQUEST_ARRAYS(ARRAY)
} Parts;

#define SEGMENT .nrows = 100, .last_block = 9, .max_offset = 60, .hidden = GBM_NONE
#define CELLS .naxes = 2, .nmeasures = 1

static const Parts valid = {
	.header = {.output = GBM_OUTPUT_CELLS,
               .capacity = 24,
               .nsummaries = 24,
               .nblobs = 6,
               .nwindows = 1,
               .ntasks = 5,
               .ncolumns = 2,
               .nnodes = 8,
               .nranges = 2,
               .naxes = 2,
               .nedges = 2,
               .nmeasures = 1,
               .nblock_words = 1,
               .npositions = 4},
	.positions = {0, 99, 99, 100},
	.windows = {{.end_block = 10, .nblock_words = 1, .nmasks = 1, .nmask_tasks = 1}},
	.blobs = {{{0, 0}, 32, GBM_BLOB_ROW_MAP, 100, 0, 0},
              {{0, 1}, 8, GBM_BLOB_BITMAPS, 100, 1, 0},
              {{0, 2}, 40, GBM_BLOB_BITMAPS, 100, 4, GBM_ENCODING_SLICED},
              {{0, 3}, 40, GBM_BLOB_KEYS, 100, 0, 0},
              {{0, 4}, 40, GBM_BLOB_BITMAPS, 100, 3, GBM_ENCODING_ELEMENTS},
              {{0, 5}, 32, GBM_BLOB_ROW_MAP, 99, 0, 0}},
	.tasks = {{SEGMENT, .dead = 1, .source = GBM_NONE, .sink = GBM_SINK_MASK},
              {SEGMENT, .dead = 1, .program = 1, .source = GBM_NONE, CELLS},
              {SEGMENT, .first_block = 1, .row_map = GBM_NONE, .dead = GBM_NONE, .program = 7,
               .source = GBM_NONE, CELLS},
              {SEGMENT, .dead = 1, .program = 1, .source = GBM_NONE, .sink = GBM_SINK_KEPT},
              {SEGMENT, .dead = GBM_NONE, .source = 3}},
	.columns = {{5, 2, 3, 0, 0}, {2, 4, GBM_NONE, 0, 0}},
	.nodes = {{GBM_OP_TRUE, 1, 0, 0, 0},
              {GBM_OP_AND, 6, 0, 0, 0},
              {GBM_OP_CODES, 1, 0, 0, 2},
              {GBM_OP_NOT, 2, 0, 0, 0},
              {GBM_OP_NULLS, 1, 1, 0, 0},
              {GBM_OP_MASK, 1, 0, 0, 0},
              {GBM_OP_BLOCKS, 1, 0, 0, 0},
              {GBM_OP_FALSE, 1, 0, 0, 0}},
	.ranges = {{0, 1}, {2, 4}},
	.axes = {{0, GBM_NONE, 6}, {0, 0, 4}},
	.edges = {1, 3},
	.measures = {{0, GBM_MEASURE_SUM}},
};

/* Another dictionary for the first column. */
static const GbmBlobInfo strings = {{0, 3}, 40, GBM_BLOB_STRINGS, 100, 5, 0};

#define POINT(name, type, check) .name = parts->name,

static GbmRequest
request_of(const Parts *parts)
{
	return (GbmRequest)
	{
		.header = parts->header, GBM_REQUEST_ARRAYS(POINT)
	};
}

static void
expect_parts(Parts *parts, const char *phrase, int line)
{
	GbmRequest request = request_of(parts);

	expect_fault(gbm_request_check(&request), phrase, line);
	*parts = valid;
}

/* The changes are assignments to "parts", and are undone afterwards. */
#define EXPECT(phrase, ...) (__VA_ARGS__, expect_parts(&parts, phrase, __LINE__))

static void
test_header_and_columns(void)
{
	Parts parts = valid;
	GbmRequestHeader *header = &parts.header;

	EXPECT(NULL, header->capacity = GBM_MAX_CELLS);
	EXPECT("too many cells", header->capacity = GBM_MAX_CELLS + 1);
	EXPECT("unknown output", header->output = 0);
	EXPECT("codes or summaries", header->row_codes = 1);
	EXPECT("codes or summaries", header->nsummaries = GBM_MAX_SUMMARIES + 1);
	EXPECT("codes or summaries", header->output = GBM_OUTPUT_ROWS);
	EXPECT("codes or summaries", header->output = GBM_OUTPUT_ROWS, header->nsummaries = 0,
	       header->row_codes = GBM_MAX_ROW_CODES + 1);
	EXPECT("too many rows", header->output = GBM_OUTPUT_ROWS,
	       header->capacity = GBM_MAX_RESULT_ROWS + 1);
	EXPECT("ends before", parts.windows[0].first_block = 11);
	EXPECT("too many masks", parts.windows[0].nmasks = GBM_MAX_MASKS + 1);
	EXPECT("block set is not in", parts.windows[0].first_block_word = 1);
	EXPECT("tasks are not in", parts.windows[0].nmask_tasks = 6);
	EXPECT("unknown kind", parts.blobs[5].kind = 0);

	EXPECT("no bitmap set", parts.columns[0].bitmaps = 6);
	EXPECT("no bitmap set", parts.columns[0].bitmaps = 0);
	EXPECT("no bitmap set", parts.columns[0].bitmaps = 1);
	EXPECT("its bitmaps", parts.columns[0].ncodes = 9);
	EXPECT("its bitmaps", parts.columns[1].ncodes += UINT64_C(1) << 32);
	EXPECT("its dictionary", parts.columns[0].ncodes = 6);
	EXPECT("its dictionary", parts.columns[0].keys = 2);
	EXPECT("its dictionary", parts.columns[0].keys = 6);
	EXPECT(NULL, parts.blobs[3] = strings, parts.measures[0].flags = GBM_MEASURE_MIN);
	EXPECT("sums strings", parts.blobs[3] = strings);
	EXPECT("its dictionary", parts.blobs[3] = strings, parts.blobs[3].nbitmaps = 4);
}

static void
test_tasks(void)
{
	Parts parts = valid;
	GbmTask *task = &parts.tasks[2];

	EXPECT("row count", task->nrows = 0);
	EXPECT("row count", task->nrows = GBM_MAX_SEGMENT_ROWS + 1);
	EXPECT("another segment", task->nrows = 99);
	EXPECT("invalid blocks", task->last_block = 0);
	EXPECT("invalid blocks", task->last_block = UINT32_MAX);
	EXPECT("highest offset", task->max_offset = 0);
	EXPECT("highest offset", task->max_offset = GBM_MAX_OFFSET + 1);
	EXPECT("invalid row map", task->row_map = 1);
	EXPECT("invalid row map", task->row_map = 5);
	EXPECT("invalid row map", task->row_map = 6);
	EXPECT("dead bitmap", task->dead = 0);
	EXPECT("dead bitmap", task->dead = 2);
	EXPECT("dead bitmap", parts.blobs[1].nrows = 99);
	EXPECT(NULL, task->hidden = 1);
	EXPECT("bitmap of hidden rows", task->hidden = 2);
	EXPECT("bitmap of hidden rows", task->hidden = 6);
	EXPECT(NULL, task->nhidden = 2);
	EXPECT("hidden rows are out of order", task->nhidden = 3);
	EXPECT("past its last row", (task->first_hidden = 3, task->nhidden = 1));
	EXPECT("hidden rows are not in", task->nhidden = 5);
	EXPECT("hidden rows are not in", (task->first_hidden = UINT32_MAX, task->nhidden = 2));
	EXPECT("program is not in", task->program = 8);
	EXPECT("window is not in", task->window = 1);

	EXPECT(NULL, parts.windows[0].first_block = 1);
	EXPECT("lacks its row map", parts.windows[0].first_block = 2);
	EXPECT("lacks its row map", parts.windows[0].end_block = 9);
	EXPECT("lacks its row map", task->program = 5);
	EXPECT("lacks its row map", task->program = 6);
	EXPECT("lacks its row map", parts.tasks[0].row_map = GBM_NONE);
	EXPECT("lacks its row map", parts.header.output = GBM_OUTPUT_ROWS, parts.header.nsummaries = 0,
	       parts.tasks[1].sink = GBM_SINK_NONE);

	EXPECT("number of axes or measures", task->naxes = GBM_MAX_AXES + 1);
	EXPECT("number of axes or measures", task->nmeasures = GBM_MAX_MEASURES + 1);
	EXPECT("number of axes or measures", parts.header.output = GBM_OUTPUT_ROWS,
	       parts.header.nsummaries = 0, parts.tasks[1].nmeasures = 0);
	EXPECT("axes are not in", task->first_axis = 1);
	EXPECT("axes are not in", task->first_axis = UINT32_MAX);
	EXPECT("column that is not in", parts.axes[0].column = 2);
	EXPECT("over elements", parts.axes[1].column = 1);
	EXPECT("each code", parts.axes[0].nbuckets = 5);
	EXPECT("edges are not in", parts.axes[1].nbuckets = 1);
	EXPECT("edges are not in", parts.axes[1].first_edge = 1);
	EXPECT("edges are out of order", parts.edges[1] = 0);
	EXPECT("cells are not in", task->first_cell = 1);
	EXPECT("cells are not in", task->first_cell = UINT32_MAX);
	EXPECT("summaries are not in", task->first_summary = 1);
	EXPECT("summaries are not in", task->first_summary = UINT32_MAX);
	EXPECT("measures are not in", task->first_measure = 1);
	EXPECT("unknown flags", parts.measures[0].flags = 8);
	EXPECT("over elements", parts.measures[0].column = 1);
}

static void
test_sinks_and_sources(void)
{
	Parts parts = valid;
	GbmTask *filler = &parts.tasks[0];
	GbmTask *keeper = &parts.tasks[3];
	GbmTask *reader = &parts.tasks[4];

	EXPECT("unknown sink", keeper->sink = GBM_SINK_NONE + 1);
	EXPECT("mask that is not in", filler->mask = 1);
	EXPECT("not listed", parts.windows[0].first_mask_task = 1);
	EXPECT("not listed", parts.windows[0].nmask_tasks = 0);
	EXPECT("has axes or measures", filler->naxes = 1);
	EXPECT("has axes or measures", keeper->nmeasures = 1);

	EXPECT("no earlier task", reader->source = 1);
	EXPECT("no earlier task", reader->source = 4);
	EXPECT("no earlier task", reader->source = 5);
	EXPECT("no earlier task", parts.tasks[1].source = 3);
	EXPECT("no earlier task", keeper->sink = GBM_SINK_NONE);
	EXPECT("source is of another", reader->nrows = 99, reader->row_map = 5);
	EXPECT("has a source but", reader->sink = GBM_SINK_KEPT);
	EXPECT(NULL, keeper->sink = reader->sink = filler->sink = GBM_SINK_NONE);
}

static void
test_nodes(void)
{
	Parts parts = valid;
	GbmNode *nodes = parts.nodes;

	EXPECT("unknown operation", nodes[2].op = 0);
	EXPECT("unknown operation", nodes[2].op = GBM_OP_MAPPED + 1);
	EXPECT("invalid size", nodes[2].size = 0);
	EXPECT("invalid size", nodes[1].size = 8);
	EXPECT("invalid size", nodes[3].size = 5);
	EXPECT("leaf has children", nodes[2].size = 3);
	EXPECT("no children", nodes[7].op = GBM_OP_OR);
	EXPECT("several children", nodes[3].size = 3);
	EXPECT("column that is not in", nodes[4].operand = 2);
	EXPECT("mask that is not in", nodes[5].operand = 1);
	EXPECT("reads a mask", parts.tasks[0].program = 5);
	EXPECT("ranges are not in", nodes[2].nranges = 0);
	EXPECT("ranges are not in", nodes[2].first_range = 1);
	EXPECT("ranges are not in", nodes[2].first_range = UINT32_MAX);
	EXPECT("ranges are out of order", parts.ranges[1].first = 1);
	EXPECT("ranges are out of order", parts.ranges[1].first = 5);
	EXPECT("pass the last code", parts.ranges[1].last = 5);
}

/* The valid request, in which the first task fills a map and the last reads it. */
static Parts
with_values(void)
{
	Parts parts = valid;

	parts.header.nentries = 1;
	parts.header.nmaps = 2;
	parts.header.nterms = 4;
	parts.header.ncolumns = 3;
	parts.header.naxes = 3;
	parts.entries[0] = (GbmMapEntry){9, 4};
	parts.maps[0] =
		(GbmMap){.ncodes = 5, .nkeys = 10, .repeat_cell = 23, .nentries = 1, .ntasks = 1};
	parts.maps[1] = (GbmMap){.repeat_cell = GBM_NONE};
	parts.terms[0] = (GbmTerm){GBM_TERM_KEY, 0, 0};
	parts.terms[1] = (GbmTerm){GBM_TERM_LOOK_UP, 0, 0};
	parts.terms[2] = (GbmTerm){GBM_TERM_NULL, 0, 0};
	parts.terms[3] = (GbmTerm){GBM_TERM_CHOOSE, 2, 0};
	parts.columns[2] = (GbmColumn){5, GBM_NONE, GBM_NONE, 0, 4};
	parts.axes[2] = (GbmAxis){2, GBM_NONE, 6};
	parts.nodes[7] = (GbmNode){GBM_OP_MAPPED, 1, 2, 0, 0};
	parts.tasks[0].sink = GBM_SINK_MAP;
	parts.tasks[0].naxes = 2;
	return parts;
}

#define EXPECT_WITH_VALUES(phrase, ...) EXPECT(phrase, parts = with_values(), __VA_ARGS__)

static void
test_maps(void)
{
	Parts parts;
	GbmMap *map = &parts.maps[0];
	GbmTask *filler = &parts.tasks[0];

	EXPECT_WITH_VALUES(NULL, parts.entries[0].code = GBM_NULL_CODE);
	EXPECT_WITH_VALUES("last key or code", parts.entries[0].key = 10);
	EXPECT_WITH_VALUES("last key or code", parts.entries[0].code = 5);
	EXPECT_WITH_VALUES("entries are not in", map->first_entry = 1);
	EXPECT_WITH_VALUES("map's tasks are not in", map->ntasks = 6);
	EXPECT_WITH_VALUES("map's cell is not in", map->repeat_cell = 24);
	EXPECT_WITH_VALUES("map's cell is not in", parts.header.output = GBM_OUTPUT_ROWS,
	                   parts.header.nsummaries = 0);
	EXPECT_WITH_VALUES(NULL, parts.maps[1].nkeys = GBM_MAX_MAP_KEYS);
	EXPECT_WITH_VALUES("too many keys", parts.maps[1].nkeys = GBM_MAX_MAP_KEYS + 1);
	EXPECT_WITH_VALUES("maps are too large", map->nkeys = GBM_MAX_MAP_BYTES / 8);

	EXPECT_WITH_VALUES("fills a map that is not in", filler->mask = 2);
	EXPECT_WITH_VALUES("not listed by it", map->first_task = 1);
	EXPECT_WITH_VALUES("number of axes", filler->naxes = 1);
	EXPECT_WITH_VALUES("number of axes", filler->nmeasures = 1);
	EXPECT_WITH_VALUES("axes are not in", filler->first_axis = 2);
	EXPECT_WITH_VALUES("has more codes", map->ncodes = 4, map->nentries = 0);
	EXPECT_WITH_VALUES("a map that tasks fill", filler->first_axis = 1);
	EXPECT_WITH_VALUES(NULL, filler->first_axis = 1, parts.terms[1].operand = 1);
	EXPECT_WITH_VALUES("a map that tasks fill", filler->sink = GBM_SINK_MASK, filler->naxes = 0,
	                   filler->program = 7);
	EXPECT_WITH_VALUES("reads a map that is not in", parts.nodes[7].first_range = 2);
	EXPECT_WITH_VALUES("reads a map that is not in", parts.terms[1].operand = 2);
	EXPECT_WITH_VALUES("over elements", parts.nodes[7].operand = 1);
}

/* The second map is filled by a search. */
static Parts
with_search(void)
{
	Parts parts = with_values();

	parts.header.nautomata = parts.header.nsearches = 1;
	parts.blobs[5] = strings;
	parts.searches[0] = (GbmSearch){.strings = 5, .first_cell = 23};
	parts.maps[1] = (GbmMap){.nkeys = 5, .repeat_cell = GBM_NONE, .nsearches = 1};
	return parts;
}

#define EXPECT_WITH_SEARCH(phrase, ...) EXPECT(phrase, parts = with_search(), __VA_ARGS__)

static void
test_searches(void)
{
	Parts parts;
	GbmSearch *search = &parts.searches[0];
	GbmMap *map = &parts.maps[1];

	EXPECT_WITH_SEARCH(NULL, map->nkeys = parts.blobs[5].nbitmaps = 64,
	                   parts.blobs[5].nbytes = 260);
	EXPECT_WITH_SEARCH("search's cells", parts.blobs[5].nbitmaps = 65, parts.blobs[5].nbytes = 264);
	EXPECT_WITH_SEARCH("search's cells", parts.header.output = GBM_OUTPUT_ROWS,
	                   parts.header.nsummaries = 0);
	EXPECT_WITH_SEARCH(NULL, search->first_cell = GBM_NONE);
	EXPECT_WITH_SEARCH("no dictionary of strings", search->strings = 3);
	EXPECT_WITH_SEARCH("no dictionary of strings", search->strings = 6);
	EXPECT_WITH_SEARCH("automaton is not in", search->automaton = 1);
	EXPECT_WITH_SEARCH("searches are not in", map->first_search = 1);
	EXPECT_WITH_SEARCH("codes, tasks or a cell", map->ncodes = 1);
	EXPECT_WITH_SEARCH("codes, tasks or a cell", map->ntasks = 1);
	EXPECT_WITH_SEARCH("codes, tasks or a cell", map->repeat_cell = 0);
	EXPECT_WITH_SEARCH("match its dictionary", map->nkeys = 4);
}

static void
test_terms(void)
{
	Parts parts;
	GbmTerm *terms = parts.terms;

	EXPECT_WITH_VALUES("both stored and computed", parts.columns[2].bitmaps = 2);
	EXPECT_WITH_VALUES("both stored and computed", parts.columns[2].keys = 3);
	EXPECT_WITH_VALUES("too many terms", parts.columns[2].nterms = GBM_MAX_TERMS + 1);
	EXPECT_WITH_VALUES("terms are not in", parts.columns[2].first_term = 1);
	EXPECT_WITH_VALUES("leaves several values", parts.columns[2].nterms = 3);
	EXPECT_WITH_VALUES("lacks an operand", terms[1].op = GBM_TERM_ADD);
	EXPECT_WITH_VALUES("unknown operation", terms[1].op = 0);
	EXPECT_WITH_VALUES("unknown operation", terms[1].op = GBM_TERM_CHOOSE + 1);

	EXPECT_WITH_VALUES("column that is not in", terms[0].operand = 3);
	EXPECT_WITH_VALUES("reads a computed column", terms[0].operand = 2);
	EXPECT_WITH_VALUES("over elements", terms[0].operand = 1);
	EXPECT_WITH_VALUES("no dictionary", parts.columns[0].keys = GBM_NONE);
	EXPECT_WITH_VALUES("no dictionary", parts.blobs[3] = strings, parts.measures[0].flags = 0);
	EXPECT_WITH_VALUES("invalid divisor", terms[1] = (GbmTerm){GBM_TERM_DIVIDE, 0, 0});
	EXPECT_WITH_VALUES("invalid divisor", terms[1] = (GbmTerm){GBM_TERM_DIVIDE, 0, UINT64_MAX});
	EXPECT_WITH_VALUES(NULL, terms[1] = (GbmTerm){GBM_TERM_BITS, 63, 63});
	EXPECT_WITH_VALUES("invalid bits", terms[1] = (GbmTerm){GBM_TERM_BITS, 0, 0});
	EXPECT_WITH_VALUES("invalid bits", terms[1] = (GbmTerm){GBM_TERM_BITS, 64, 0});
	EXPECT_WITH_VALUES("invalid bits", terms[1] = (GbmTerm){GBM_TERM_BITS, 1, 64});
	EXPECT_WITH_VALUES("invalid bits", terms[1] = (GbmTerm){GBM_TERM_BITS, 1, UINT64_MAX});
	EXPECT_WITH_VALUES("invalid bits",
	                   terms[1] = (GbmTerm){GBM_TERM_FIXED_DOUBLE, 1, GBM_MAX_FIXED_EXPONENT + 1});
	EXPECT_WITH_VALUES("edges are not in", terms[1] = (GbmTerm){GBM_TERM_FIND, 1, 2});
	EXPECT_WITH_VALUES("edges are not in",
	                   terms[1] = (GbmTerm){GBM_TERM_BUCKET, 0, UINT64_C(1) << 32});

	EXPECT_WITH_VALUES("program is not in", terms[3].operand = 8);
	EXPECT_WITH_VALUES("over elements", terms[3].operand = 4);
	EXPECT_WITH_VALUES("reads blocks or a mask", terms[3].operand = 5);
	EXPECT_WITH_VALUES("reads blocks or a mask", terms[3].operand = 6);
	EXPECT_WITH_VALUES("has a choice", terms[3].operand = 7);
}

/* A value program that pushes so many constants, and then adds them up. */
static const char *
check_stack(uint32_t depth)
{
	GbmTerm terms[2 * GBM_MAX_VALUE_DEPTH + 1];
	Parts parts = with_values();
	GbmRequest request = request_of(&parts);

	for (uint32_t i = 0; i < LENGTH_OF(terms); i++)
		terms[i] = (GbmTerm){i < depth ? GBM_TERM_CONSTANT : GBM_TERM_ADD, 0, 0};
	request.terms = terms;
	request.header.nterms = parts.columns[2].nterms = 2 * depth - 1;
	return gbm_request_check(&request);
}

/* A chain of operators with leaves under the last. */
static const char *
check_tree(uint32_t noperators, uint32_t nleaves)
{
	uint32_t count = noperators + nleaves;
	GbmNode *nodes = must_allocate(count, sizeof(GbmNode));
	GbmRequest request = request_of(&valid);

	for (uint32_t i = 0; i < count; i++)
		nodes[i] = i < noperators ? (GbmNode){GBM_OP_AND, count - i, 0, 0, 0} : valid.nodes[0];
	request.nodes = nodes;
	request.header.nnodes = count;
	request.header.ntasks = 1;

	const char *fault = gbm_request_check(&request);

	free(nodes);
	return fault;
}

void
test_request_checks(void)
{
	test_header_and_columns();
	test_tasks();
	test_sinks_and_sources();
	test_nodes();
	test_maps();
	test_searches();
	test_terms();
	expect_fault(check_stack(GBM_MAX_VALUE_DEPTH), NULL, __LINE__);
	expect_fault(check_stack(GBM_MAX_VALUE_DEPTH + 1), "too deep", __LINE__);
	expect_fault(check_tree(GBM_MAX_PROGRAM_DEPTH - 1, 1), NULL, __LINE__);
	expect_fault(check_tree(GBM_MAX_PROGRAM_DEPTH, 1), "too deep", __LINE__);
	expect_fault(check_tree(1, GBM_MAX_PROGRAM_NODES - 1), NULL, __LINE__);
	expect_fault(check_tree(1, GBM_MAX_PROGRAM_NODES), "invalid size", __LINE__);
	end_test("checking requests");
}
