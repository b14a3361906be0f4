/*
 * random_query.c
 *	  Draws a whole request: its window, masks, programs and output.
 */
#include "query.h"

#define MAX_RANDOM_CELLS 40000u
#define MAX_MASKED_BLOCKS (1u << 20)

static void
add_random_leaf(Query *query, Random *random, uint32_t nmasks)
{
	static const uint32_t range_counts[] = {1, 1, 1, 1, 1, 2, 2, 3, 5, 12, 13, 40, 300, 2000};
	const Segment *segment = query_latest_segment(query);
	uint32_t column = random_below(random, segment->ncolumns);
	uint32_t dice = random_below(random, 20);

	if (nmasks > 0 && random_one_in(random, 2))
		query_add_node(query, GBM_OP_MASK, random_below(random, nmasks));
	else if (dice < 2)
		query_add_node(query, dice == 0 ? GBM_OP_FALSE : GBM_OP_TRUE, 0);
	else if (dice < 4)
		query_add_node(query, GBM_OP_BLOCKS, 0);
	else if (dice < 6 || segment->columns[column].shape.ncodes == 0)
		query_add_node(query, GBM_OP_NULLS, column);
	else
		query_add_random_ranges(query, random, column, RANDOM_PICK(random, range_counts));
}

static void
add_random_program(Query *query, Random *random, uint32_t nmasks, uint32_t depth)
{
	static const GbmOp operators[] = {GBM_OP_AND, GBM_OP_OR, GBM_OP_NOT};

	if (depth <= 1 || random_one_in(random, 4))
	{
		add_random_leaf(query, random, nmasks);
		return;
	}

	GbmOp op = RANDOM_PICK(random, operators);
	uint32_t node = query_add_node(query, op, 0);

	for (uint32_t n = op == GBM_OP_NOT ? 1 : 1 + random_below(random, 3); n > 0; n--)
		add_random_program(query, random, nmasks, depth - 1);
	query_close_node(query, node);
}

static uint32_t
random_single_valued(const Segment *segment, Random *random)
{
	uint32_t column = random_below(random, segment->ncolumns);

	return segment->columns[column].shape.encoding == GBM_ENCODING_ELEMENTS ? 0 : column;
}

static void
add_random_output(Query *query, Random *random, uint32_t naxes, uint32_t nmeasures)
{
	const Segment *segment = query_latest_segment(query);
	bool rows = query->request.header.output == GBM_OUTPUT_ROWS;
	uint32_t room = random_one_in(random, 2) ? MAX_RANDOM_CELLS : 400;

	for (uint32_t i = 0; i < naxes; i++)
	{
		uint32_t column = random_single_valued(segment, random);
		uint32_t limit = room >> (naxes - 1 - i);
		uint32_t nedges = GBM_NONE;

		if (!rows && (segment->columns[column].shape.ncodes >= limit || random_one_in(random, 4)))
			nedges = (uint32_t) random_magnitude(random, (limit < 3000 ? limit : 3000) - 1);
		query_add_axis(query, random, column, nedges);
		if (!rows)
			room /= query->request.axes[query->request.header.naxes - 1].nbuckets;
		if (room < 2u << (naxes - 1 - i))
			room = 2u << (naxes - 1 - i);
	}
	for (uint32_t i = 0; i < nmeasures; i++)
	{
		uint32_t column = random_single_valued(segment, random);
		uint32_t flags = random_below(random, 8);

		query_add_measure(query, column, flags, random_one_in(random, 3));
	}
}

static uint32_t
random_block(const Sample *sample, Random *random)
{
	const Segment *segment = &sample->segments[random_below(random, sample->nsegments)];
	uint32_t block = GBM_TID_BLOCK(segment->tids[random_below(random, segment->task.nrows)]);

	return block + random_below(random, 2);
}

static void
choose_blocks(Query *query, Random *random, bool masked)
{
	GbmRequestHeader *header = &query->request.header;
	uint32_t a = random_block(query->sample, random);
	uint32_t b = random_one_in(random, 4) ? a + random_below(random, 3)
	                                      : random_block(query->sample, random);
	uint32_t nwords = (uint32_t) random_magnitude(random, 3000);
	uint32_t nthinnings = random_below(random, 8);
	uint64_t *words = query_add_block_words(query, nwords);

	header->first_set_block = random_one_in(random, 2) ? header->first_block : a;
	for (uint32_t i = 0; i < nwords; i++)
	{
		words[i] = UINT64_MAX;
		for (uint32_t n = 0; n < nthinnings; n++)
			words[i] &= random_next(random);
	}

	if (random_one_in(random, 3))
	{
		header->first_block = a < b ? a : b;
		header->end_block = a < b ? b : a;
	}
	else if (!masked && random_one_in(random, 3))
	{
		header->first_block = 0;
		header->end_block = UINT32_MAX;
	}

	/* A GPU holds its masks for the whole window. */
	if (masked && header->end_block - header->first_block > MAX_MASKED_BLOCKS)
		header->end_block = header->first_block + MAX_MASKED_BLOCKS;
}

Query
random_query(const Sample *sample, Random *random)
{
	static const uint32_t counts[] = {0, 0, 0, 1, 1, 1, 2, 2, 3, 5};
	bool rows = random_one_in(random, 3);
	Query query = query_begin(sample, rows ? GBM_OUTPUT_ROWS : GBM_OUTPUT_CELLS);
	uint32_t nmasks = random_one_in(random, 5) ? 1 + random_below(random, 3) : 0;
	uint32_t naxes = RANDOM_PICK(random, counts);
	uint32_t nmeasures = rows ? 0 : RANDOM_PICK(random, counts);
	uint32_t depth = 1 + random_below(random, 4);

	choose_blocks(&query, random, nmasks > 0);
	query.request.header.nmasks = nmasks;
	for (uint32_t n = nmasks + (nmasks > 0 && random_one_in(random, 2)); n > 0; n--)
	{
		const Segment *segment = &sample->segments[random_below(random, sample->nsegments)];

		query_add_task(&query, segment, random_below(random, nmasks));
		add_random_program(&query, random, 0, 2);
	}
	for (uint32_t i = 0; i < sample->nsegments; i++)
	{
		query_add_task(&query, &sample->segments[i], GBM_NONE);
		add_random_program(&query, random, nmasks, depth);
		add_random_output(&query, random, naxes, nmeasures);

		GbmTask *task = &QUERY_EDIT(&query, GbmTask, tasks)[query.request.header.ntasks - 1];

		if (!gbm_task_needs_row_map(&query.request, task))
			task->row_map = GBM_NONE;
	}
	query_finish(&query, random_one_in(random, 2));
	return query;
}
