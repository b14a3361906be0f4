/*
 * test_tally_checks.c
 *	  gbm_request_check() names each way in which one field can spoil a valid tally.
 */
#include <stdlib.h>

#include "suite.h"

#define MAX_ITEMS GBM_MAX_TALLY_KEYS
#define ARRAY(name, type, check) _Alignas(uint64_t) type name[MAX_ITEMS];
#define POINT(name, type, check) .name = parts->name,

typedef struct Parts
{
	GbmRequestHeader header;
	GBM_REQUEST_ARRAYS(ARRAY)
} Parts;

#define SEGMENT                                                                                    \
	.nrows = 100, .max_offset = 100, .row_map = GBM_NONE, .dead = GBM_NONE, .hidden = GBM_NONE,    \
	.source = GBM_NONE

/* It goes by a string, and has an argument and a sum.  The one seed string is empty. */
static const Parts valid = {
	.header = {.output = GBM_OUTPUT_GROUPS,
               .capacity = 10,
               .row_codes = 1 + 2 + GBM_SUMMARY_WORDS,
               .tally = {.nkeys = 1, .ncounts = 2, .nsummaries = 1, .nbest = 3, .nseed_strings = 1},
               .nblobs = 3,
               .nwindows = 1,
               .ncolumns = 3,
               .nnodes = 1,
               .naxes = 2,
               .nmeasures = 1,
               .ntally_keys = 2,
               .nseeds = 4,
               .nseed_strings = 8,
               .naddends = 2,
               .nscores = 2,
               .ntasks = 2},
	.blobs = {{{0, 0}, 40, GBM_BLOB_BITMAPS, 100, 4, GBM_ENCODING_SLICED},
              {{0, 1}, 40, GBM_BLOB_STRINGS, 100, 5, 0},
              {{0, 2}, 40, GBM_BLOB_KEYS, 100, 0, 0}},
	.windows = {{.end_block = 10}},
	.columns = {{5, 0, 1, 0, 0}, {5, 0, 2, 0, 0}, {5, 0, GBM_NONE, 0, 0}},
	.nodes = {{GBM_OP_TRUE, 1, 0, 0, 0}},
	.axes = {{.column = 0, .key = 0}, {.column = 1, .key = 1}},
	.measures = {{2, GBM_MEASURE_SUM}},
	.tally_keys = {{.nvalues = 6, .is_string = true}, {.greatest = 9, .nvalues = 6, .count = 1}},
	.seeds = {{0, 0, false}, {0, GBM_NONE, false}, {0, 0, true}, {7, 1, false}},
	.addends = {{.word = 1}, {.word = 2, .flag = GBM_MEASURE_SUM}},
	.scores = {{GBM_SCORE_COUNT, 0, 1}, {GBM_SCORE_SUM, 1, 1}},
	.tasks = {{SEGMENT, .naxes = 1, .nmeasures = 1}, {SEGMENT, .naxes = 2}},
};

static void
expect_parts(Parts *parts, const char *phrase, int line)
{
	GbmRequest request = {.header = parts->header, GBM_REQUEST_ARRAYS(POINT) };

	expect_fault(gbm_request_check(&request), phrase, line);
	*parts = valid;
}

/* The changes are assignments to "parts", and are undone afterwards. */
#define EXPECT(phrase, ...) (__VA_ARGS__, expect_parts(parts, phrase, __LINE__))

static void
test_sizes(Parts *parts)
{
	GbmRequestHeader *header = &parts->header;
	GbmTally *tally = &header->tally;

	EXPECT(NULL, header->ntally_keys = GBM_MAX_TALLY_KEYS);
	EXPECT("too many keys", header->ntally_keys = GBM_MAX_TALLY_KEYS + 1);
	EXPECT("too many keys", tally->nkeys = 3);
	EXPECT("do not match the rows", header->row_codes++);
	EXPECT("do not match the rows", tally->ncounts = 0, header->row_codes -= 2);
	EXPECT(NULL, tally->ncounts = GBM_MAX_TALLY_WORDS - GBM_SUMMARY_WORDS,
	       header->row_codes = 1 + GBM_MAX_TALLY_WORDS);
	EXPECT("do not match the rows", tally->ncounts = GBM_MAX_TALLY_WORDS,
	       header->row_codes = 1 + GBM_MAX_TALLY_WORDS + GBM_SUMMARY_WORDS);
	EXPECT("do not match the rows", tally->nsummaries = UINT32_MAX / GBM_SUMMARY_WORDS + 1,
	       header->row_codes--);
	EXPECT(NULL, header->capacity = GBM_MAX_RESULT_ROWS);
	EXPECT("too many groups", header->capacity = GBM_MAX_RESULT_ROWS + 1);
	EXPECT("too many groups", header->capacity = GBM_MAX_RESULT_ROWS, tally->ncounts += 100,
	       header->row_codes += 100);
	EXPECT("too many groups", header->nsummaries = 1);
	EXPECT("too many blobs", header->nblobs = GBM_MAX_TALLY_BLOBS + 1);
	EXPECT(NULL, tally->portion_bits = GBM_MAX_PORTION_BITS,
	       tally->portion = (1u << GBM_MAX_PORTION_BITS) - 1);
	EXPECT("invalid portion", tally->portion_bits = GBM_MAX_PORTION_BITS + 1);
	EXPECT("invalid portion", tally->portion_bits = 2, tally->portion = 4);
	EXPECT("invalid key", parts->tally_keys[1].least = 10);
	EXPECT("invalid key", parts->tally_keys[1].count = 2);
}

static void
test_scores(Parts *parts)
{
	GbmRequestHeader *header = &parts->header;

	EXPECT("number of scores", header->nscores = GBM_MAX_SCORES + 1);
	EXPECT("number of scores", header->nscores = 0);
	EXPECT(NULL, header->tally.nbest = GBM_MAX_BEST);
	EXPECT("number of scores", header->tally.nbest = GBM_MAX_BEST + 1);
	EXPECT("number of scores", header->tally.divides_arguments = true);
	EXPECT(NULL, header->tally.divides_arguments = true, header->nscores = header->tally.nbest = 0);
	EXPECT("invalid score", parts->scores[1].kind = 0);
	EXPECT("invalid score", parts->scores[1].kind = GBM_SCORE_MAX + 1);
	EXPECT("invalid score", parts->scores[1].naddends = 2);
	EXPECT("invalid score", parts->scores[1].first_addend = UINT32_MAX);
	EXPECT("invalid score", parts->scores[0].naddends = header->naddends = GBM_MAX_TALLY_WORDS + 1);
	EXPECT(NULL, parts->addends[0].word = 6);
	EXPECT("past the end", parts->addends[0].word = 7);
	EXPECT("past the end", parts->addends[1].word = 3);
}

static void
test_seeds(Parts *parts)
{
	EXPECT("incomplete", parts->header.nseeds = 3);
	EXPECT("wrong key", parts->seeds[0].key = 1);
	EXPECT("wrong key", parts->seeds[0].key = GBM_NONE);
	EXPECT("wrong key", parts->seeds[3].key = 0);
	EXPECT("wrong key", parts->seeds[3].key = 2);
	EXPECT("string is not in", parts->seeds[0].value = 1);
	EXPECT("string is not in", parts->header.tally.nseed_strings = 0);
	EXPECT(NULL, parts->seeds[2].value = 1);
	EXPECT("", parts->header.nseed_strings = 4);
	EXPECT("", parts->seed_strings[4] = 1);
}

static void
test_tasks(Parts *parts)
{
	EXPECT("number of axes", parts->tasks[0].naxes = 0);
	EXPECT("number of axes", parts->tasks[1].naxes = 3);
	EXPECT("number of axes", parts->tasks[1].nmeasures = 1);
	EXPECT("axes are not in", parts->tasks[1].first_axis = 1);
	EXPECT("measures are not in", parts->tasks[0].first_measure = 1);
	EXPECT("not in a record", parts->tasks[0].first_cell = 2);
	EXPECT("not in a record", parts->tasks[0].first_summary = 1);
	EXPECT("through a dictionary", parts->measures[0].column = 1);
	EXPECT(NULL, parts->measures[0] = (GbmMeasure){1, GBM_MEASURE_MAX});
	EXPECT("column", parts->axes[1].column = 3);
	EXPECT("wrong key", parts->axes[0].key = 1);
	EXPECT("wrong key", parts->axes[1].key = 0);
	EXPECT("wrong key", parts->axes[1].key = 2);
	EXPECT("other values", parts->axes[0].column = 1);
	EXPECT("other values", parts->axes[1].column = 0);
	EXPECT("cell is not in", parts->header.nmaps = 1);
}

void
test_tally_checks(void)
{
	Parts *parts = must_copy(&valid, sizeof(valid));

	test_sizes(parts);
	test_scores(parts);
	test_seeds(parts);
	test_tasks(parts);
	free(parts);
	end_test("checking tallies");
}
