/*
 * leaf.c
 *	  The leaves that test a column: GBM_OP_CODES, GBM_OP_NULLS and GBM_OP_MAPPED.
 *
 * Many leaves that are not plain ranges still depend on one stored column alone.  If that has few
 * codes, the leaf is tried on each of them and restated as the ranges of those that pass.  So a
 * join to a year of dates costs no more than a range of dates does.
 */
#include "engine/cpu/leaf.h"

#include "engine/cpu/codes.h"
#include "engine/cpu/map.h"
#include "engine/cpu/split.h"
#include "engine/cpu/value.h"

/* A leaf is restated only if its task has this many rows for each code. */
#define ROWS_PER_RESTATED_CODE 4u

/* Beyond this many codes, it is quicker to probe a map than to restate it. */
#define MAX_CODES_TO_SPARE_PROBING 4096u

static const GbmCodeRange null_code = {GBM_NULL_CODE, GBM_NULL_CODE};

/* Replaces each code by 1 if it passes the leaf, and otherwise by 0. */
static void
try_codes(GbmEvaluation *ev, const GbmNode *node, uint64_t *codes, uint32_t count)
{
	if (node->op == GBM_OP_MAPPED)
	{
		const GbmMapTable *map = gbm_map_get(ev, node->first_range);

		GBM_FOR_ROWS(codes, gbm_map_holds(map, codes[i]));
	}
	else if (node->op == GBM_OP_NULLS)
		GBM_FOR_ROWS(codes, codes[i] == GBM_NULL_CODE);
	else
	{
		GbmEdges edges = {.count = 2 * node->nranges,
		                  .ranges = &ev->request->ranges[node->first_range]};

		GBM_FOR_ROWS(codes, gbm_bucket_of(&edges, codes[i]) % 2);
	}
	gbm_cpu_work(&ev->call, 4 * (uint64_t) count);
}

/* Lists the runs of codes that pass, if there is an array for them.  Returns how many. */
static uint32_t
list_runs(const uint64_t *passes, uint32_t ncodes, GbmCodeRange *ranges)
{
	uint32_t count = 0;

	for (uint32_t code = 0; code < ncodes; code++)
	{
		bool starts = passes[code] && (code == 0 || !passes[code - 1]);

		count += starts;
		if (ranges != NULL && starts)
			ranges[count - 1].first = code;
		if (ranges != NULL && passes[code])
			ranges[count - 1].last = code;
	}
	return count;
}

/* Restates the leaf as ranges of its input, unless there is no memory to spare for them. */
static void
restate(GbmEvaluation *ev, const GbmNode *node, GbmLeaf *leaf, uint32_t input)
{
	const GbmColumn *stored = &ev->request->columns[input];
	uint32_t ncodes = (uint32_t) stored->ncodes;
	uint64_t *passes = gbm_values_tabulate(ev, leaf->test.reader.column, stored);

	try_codes(ev, node, passes, ncodes + 1);

	uint32_t nranges = list_runs(passes, ncodes, NULL);
	GbmCodeRange *ranges = gbm_evaluation_spare(ev, nranges * sizeof(GbmCodeRange));

	if (ranges != NULL)
	{
		list_runs(passes, ncodes, ranges);
		leaf->test = (GbmRangeTest){gbm_column_reader(ev, input), ranges, nranges};
		leaf->method = passes[ncodes] ? GBM_LEAF_RANGES_OR_NULL : GBM_LEAF_RANGES;
		leaf->nulls = gbm_set_reader_of_first(stored->bitmaps, 1);
	}
	gbm_values_give(ev, passes);
}

/* Can the leaf probe its map with the codes of a stored column?  Sets what to add to those. */
static bool
can_probe(const GbmEvaluation *ev, const GbmNode *node, uint32_t input, uint64_t *addend)
{
	const GbmColumn *column = &ev->request->columns[node->operand];
	GbmColumnReader reader = gbm_column_reader(ev, input);

	*addend = gbm_is_computed(column) ? ev->request->terms[column->first_term].constant : 0;
	return node->op == GBM_OP_MAPPED && gbm_can_probe(ev, &reader.set) &&
	       (!gbm_is_computed(column) ||
	        (column->nterms == 1 && ev->request->terms[column->first_term].op == GBM_TERM_CODE));
}

/*
 * Finds the stored codes that, with the addend, are codes of the leaf's column
 * and keys of its map.
 */
static void
prepare_probe(GbmEvaluation *ev, const GbmNode *node, GbmLeaf *leaf, uint32_t input,
              uint64_t addend)
{
	const GbmMapTable *map = gbm_map_get(ev, node->first_range);
	uint64_t nkeys = GBM_MIN(leaf->test.reader.column->ncodes, map->map->nkeys);
	uint64_t ncodes = ev->request->columns[input].ncodes;
	uint64_t first_key = addend < nkeys ? addend : 0;
	uint64_t least = first_key - addend;

	leaf->test = (GbmRangeTest){gbm_column_reader(ev, input)};
	if (nkeys == 0 || least >= ncodes)
	{
		leaf->method = GBM_LEAF_RANGES;
		return;
	}
	leaf->method = GBM_LEAF_PROBE;
	leaf->keys = (GbmBitTable){.words = map->present,
	                           .least = (uint32_t) least,
	                           .width = (uint32_t) GBM_MIN(nkeys - first_key, ncodes - least) - 1,
	                           .first_bit = (uint32_t) first_key};
}

/* Looks for a way to test the one stored column on which the leaf depends. */
static void
choose_shortcut(GbmEvaluation *ev, const GbmNode *node, GbmLeaf *leaf, uint32_t input)
{
	uint64_t ncodes = ev->request->columns[input].ncodes;
	uint64_t nrows = (uint64_t) (ev->end_group - ev->tile_first) * GBM_GROUP_BITS;
	uint64_t addend;
	bool probes = can_probe(ev, node, input, &addend);

	if (ncodes < gbm_piece_rows(ev) && ncodes * ROWS_PER_RESTATED_CODE <= nrows &&
	    (!probes || ncodes <= MAX_CODES_TO_SPARE_PROBING) && ev->spare_bytes > 0)
		restate(ev, node, leaf, input);
	else if (probes)
		prepare_probe(ev, node, leaf, input, addend);
}

static void
choose_method(GbmEvaluation *ev, const GbmNode *node, GbmLeaf *leaf)
{
	const GbmColumn *column = &ev->request->columns[node->operand];

	leaf->test.reader = gbm_column_reader(ev, node->operand);
	leaf->method = node->op == GBM_OP_MAPPED ? GBM_LEAF_LOOK_UP : GBM_LEAF_RANGES;
	if (node->op == GBM_OP_CODES)
	{
		leaf->test.ranges = &ev->request->ranges[node->first_range];
		leaf->test.nranges = node->nranges;
	}
	else if (node->op == GBM_OP_NULLS && gbm_is_computed(column))
	{
		leaf->test.ranges = &null_code;
		leaf->test.nranges = 1;
	}
	else if (node->op == GBM_OP_NULLS)
	{
		leaf->method = GBM_LEAF_RANGES_OR_NULL;
		leaf->nulls = gbm_set_reader_of_first(column->bitmaps, 1);
	}

	uint32_t input = gbm_is_computed(column)     ? gbm_sole_input(ev, column)
	                 : node->op == GBM_OP_MAPPED ? node->operand
	                                             : GBM_NONE;

	if (input != GBM_NONE)
		choose_shortcut(ev, node, leaf, input);
}

static void
filter_ranges_or_null(GbmEvaluation *ev, GbmLeaf *leaf, GbmTile rows)
{
	if (leaf->test.nranges == 0)
	{
		gbm_set_reader_filter(ev, &leaf->nulls, rows, true);
		return;
	}

	GbmTile nulls = gbm_tile_copy(ev, rows);

	gbm_set_reader_filter(ev, &leaf->nulls, nulls, true);
	gbm_ranges_filter(ev, &leaf->test, rows);
	ev->simd->unite(rows.groups, rows.groups, nulls.groups, rows.ngroups);
	gbm_tile_give(ev, nulls);
}

static void
filter_by_looking_up(GbmEvaluation *ev, const GbmMapTable *map, GbmColumnReader *reader,
                     GbmTile rows)
{
	uint32_t nkeys = map->map->nkeys;
	GbmBitTable table = {.words = map->present, .width = nkeys};
	uint32_t keys[GBM_DECODED_ROWS] = {0};
	uint32_t flags[GBM_FLAG_WORDS] = {0};
	GbmDecoder decoder;

	gbm_codes_begin(ev, &decoder, reader, rows);
	while (gbm_codes_next(ev, &decoder))
	{
		for (size_t i = 0, count = decoder.count; i < count; i++)
			keys[i] = (uint32_t) GBM_MIN(decoder.codes[i], nkeys);
		ev->simd->probe(&table, keys, decoder.count, flags);
		ev->simd->keep_flagged(decoder.batch.groups, decoder.batch.ngroups, flags);
	}
}

void
gbm_leaf_filter(GbmEvaluation *ev, const GbmNode *node, GbmLeaf *leaf, GbmTile rows)
{
	if (leaf->method == GBM_LEAF_UNCHOSEN)
		choose_method(ev, node, leaf);

	if (leaf->method == GBM_LEAF_RANGES)
		gbm_ranges_filter(ev, &leaf->test, rows);
	else if (leaf->method == GBM_LEAF_RANGES_OR_NULL)
		filter_ranges_or_null(ev, leaf, rows);
	else if (leaf->method == GBM_LEAF_PROBE)
		gbm_probe_filter(ev, &leaf->test.reader.set, &leaf->keys, rows);
	else
		filter_by_looking_up(ev, gbm_map_get(ev, node->first_range), &leaf->test.reader, rows);
}
