/*
 * random_query.c
 *	  Draws a whole request: its windows, masks, programs and output.
 */
#include "random_query.h"

#include "random_value.h"

#define MAX_RANDOM_CELLS 40000u
#define MAX_MASKED_BLOCKS (1u << 20)

GbmTask *
add_random_task(Query *query, Random *random, const Segment *segment, uint32_t mask)
{
	static const uint32_t rarities[] = {1, 8, 100, 100, 5000};
	GbmTask *task = query_add_task(query, segment, mask);

	if (random_one_in(random, 3))
		task->hidden = segment->hidden_bitmap;
	if (random_one_in(random, 3))
		query_hide_random_positions(query, random, RANDOM_PICK(random, rarities));
	return task;
}

/* What a program's leaves may read, besides stored columns and maps. */
typedef struct Leaves
{
	uint32_t nmasks;
	uint32_t computed[3]; /* if the query computes */
} Leaves;

static void
add_random_leaf(Query *query, Random *random, const Leaves *leaves)
{
	static const uint32_t range_counts[] = {1, 1, 1, 1, 1, 2, 2, 3, 5, 12, 13, 40, 300, 2000};
	const Segment *segment = query_latest_segment(query);
	uint32_t column = random_below(random, segment->ncolumns);
	uint32_t dice = random_below(random, 20);
	uint32_t map = random_readable_map(query, random);

	if (query->computes)
		column = random_one_in(random, 3) ? random_stored_operand(query, random)
		                                  : RANDOM_PICK(random, leaves->computed);
	if (leaves->nmasks > 0 && random_one_in(random, 2))
		query_add_node(query, GBM_OP_MASK, random_below(random, leaves->nmasks));
	else if (map != GBM_NONE && random_one_in(random, 3))
		query_add_mapped(query, column, map);
	else if (dice < 2)
		query_add_node(query, dice == 0 ? GBM_OP_FALSE : GBM_OP_TRUE, 0);
	else if (dice < 4)
		query_add_node(query, GBM_OP_BLOCKS, 0);
	else if (dice < 6 || query_column(query, column)->shape.ncodes == 0)
		query_add_node(query, GBM_OP_NULLS, column);
	else
		query_add_random_ranges(query, random, column, RANDOM_PICK(random, range_counts));
}

static void
add_random_program(Query *query, Random *random, const Leaves *leaves, uint32_t depth)
{
	static const GbmOp operators[] = {GBM_OP_AND, GBM_OP_OR, GBM_OP_NOT};

	if (depth <= 1 || random_one_in(random, 4))
	{
		add_random_leaf(query, random, leaves);
		return;
	}

	GbmOp op = RANDOM_PICK(random, operators);
	uint32_t node = query_add_node(query, op, 0);

	for (uint32_t n = op == GBM_OP_NOT ? 1 : 1 + random_below(random, 3); n > 0; n--)
		add_random_program(query, random, leaves, depth - 1);
	query_close_node(query, node);
}

/* The task's program starts after the conditions that its computed columns bring. */
void
add_random_filter(Query *query, Random *random, uint32_t nmasks, uint32_t depth)
{
	Leaves leaves = {.nmasks = nmasks};

	for (uint32_t i = 0; i < LENGTH_OF(leaves.computed) && query->computes; i++)
		leaves.computed[i] = random_computed_column(query, random);
	query_latest_task(query)->program = query->request.header.nnodes;
	add_random_program(query, random, &leaves, depth);
}

uint32_t
random_single_valued(Query *query, Random *random)
{
	return query->computes && !random_one_in(random, 3) ? random_computed_column(query, random)
	                                                    : random_stored_operand(query, random);
}

static void
add_random_output(Query *query, Random *random, uint32_t naxes, uint32_t nmeasures)
{
	bool rows = query->request.header.output == GBM_OUTPUT_ROWS;
	uint32_t room = random_one_in(random, 2) ? MAX_RANDOM_CELLS : 400;

	for (uint32_t i = 0; i < naxes; i++)
	{
		uint32_t column = random_single_valued(query, random);
		uint32_t limit = room >> (naxes - 1 - i);
		uint32_t nedges = GBM_NONE;

		if (!rows &&
		    (query_column(query, column)->shape.ncodes >= limit || random_one_in(random, 4)))
			nedges = (uint32_t) random_magnitude(random, (limit < 3000 ? limit : 3000) - 1);
		query_add_axis(query, random, column, nedges);
		if (!rows)
			room /= query->request.axes[query->request.header.naxes - 1].nbuckets;
		if (room < 2u << (naxes - 1 - i))
			room = 2u << (naxes - 1 - i);
	}
	for (uint32_t i = 0; i < nmeasures; i++)
	{
		uint32_t column = random_single_valued(query, random);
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
	GbmHeapWindow *window = query_latest_window(query);
	uint32_t a = random_block(query->sample, random);
	uint32_t b = random_one_in(random, 4) ? a + random_below(random, 3)
	                                      : random_block(query->sample, random);
	uint32_t nwords = (uint32_t) random_magnitude(random, 3000);
	uint32_t nthinnings = random_below(random, 8);
	uint64_t *words = query_add_block_words(query, nwords);

	window->first_set_block = random_one_in(random, 2) ? window->first_block : a;
	for (uint32_t i = 0; i < nwords; i++)
	{
		words[i] = UINT64_MAX;
		for (uint32_t n = 0; n < nthinnings; n++)
			words[i] &= random_next(random);
	}

	if (random_one_in(random, 3))
	{
		window->first_block = a < b ? a : b;
		window->end_block = a < b ? b : a;
	}
	else if (!masked && random_one_in(random, 3))
	{
		window->first_block = 0;
		window->end_block = UINT32_MAX;
	}

	/* A GPU holds its masks for the whole window. */
	if (masked && window->end_block - window->first_block > MAX_MASKED_BLOCKS)
		window->end_block = window->first_block + MAX_MASKED_BLOCKS;
}

static void
add_random_maps(Query *query, Random *random, uint32_t nmasks)
{
	const Sample *sample = query->sample;

	for (uint32_t n = random_below(random, 4); n > 0; n--)
	{
		uint32_t ntasks = random_below(random, 3);

		add_random_map(query, random, ntasks > 0);
		for (; ntasks > 0; ntasks--)
		{
			query_add_map_task(query, &sample->segments[random_below(random, sample->nsegments)]);
			add_random_filter(query, random, nmasks, 1 + random_below(random, 2));
			add_random_map_axes(query, random);
		}
	}
}

uint32_t
fill_random_window(Query *query, Random *random, uint32_t mask_rarity)
{
	const Sample *sample = query->sample;
	uint32_t nmasks = random_one_in(random, mask_rarity) ? 1 + random_below(random, 3) : 0;

	choose_blocks(query, random, nmasks > 0);
	query_latest_window(query)->nmasks = nmasks;
	for (uint32_t n = nmasks + (nmasks > 0 && random_one_in(random, 2)); n > 0; n--)
	{
		const Segment *segment = &sample->segments[random_below(random, sample->nsegments)];

		add_random_task(query, random, segment, random_below(random, nmasks));
		add_random_filter(query, random, 0, 2);
	}
	if (query->computes)
		add_random_maps(query, random, nmasks);
	return nmasks;
}

void
drop_needless_row_map(Query *query)
{
	GbmTask *task = query_latest_task(query);

	if (!gbm_task_needs_row_map(&query->request, task))
		task->row_map = GBM_NONE;
}

/* One of the earlier tasks that keep their matches in the segment, or GBM_NONE. */
static uint32_t
random_source(const Query *query, Random *random, const Segment *segment)
{
	uint32_t source = GBM_NONE;
	uint32_t nseen = 0;

	for (uint32_t i = 0; i < query->request.header.ntasks; i++)
	{
		if (query->request.tasks[i].sink == GBM_SINK_KEPT && query->segments[i] == segment &&
		    random_one_in(random, ++nseen))
			source = i;
	}
	return source;
}

/* Adds a task that keeps its matches, perhaps, and then a few that mostly start from kept ones. */
static void
add_random_chain(Query *query, Random *random, const Segment *segment, uint32_t nmasks,
                 uint32_t row_codes)
{
	bool rows = query->request.header.output == GBM_OUTPUT_ROWS;

	if (!random_one_in(random, 4))
	{
		add_random_task(query, random, segment, GBM_NONE)->sink = GBM_SINK_KEPT;
		add_random_filter(query, random, nmasks, 1 + random_below(random, 3));
		drop_needless_row_map(query);
	}
	for (uint32_t n = 1 + random_below(random, 3); n > 0; n--)
	{
		uint32_t source =
			random_one_in(random, 6) ? GBM_NONE : random_source(query, random, segment);
		uint32_t naxes = rows ? row_codes : random_below(random, 3);

		add_random_task(query, random, segment, GBM_NONE)->source = source;
		if (random_one_in(random, 3))
			query_add_node(query, GBM_OP_TRUE, 0);
		else
			add_random_filter(query, random, nmasks, 1 + random_below(random, 2));
		add_random_output(query, random, naxes, rows ? 0 : random_below(random, 3));
		drop_needless_row_map(query);
	}
}

static Query
draw_chained_query(const Sample *sample, Random *random, bool computes)
{
	Query query =
		query_begin(sample, random_one_in(random, 5) ? GBM_OUTPUT_ROWS : GBM_OUTPUT_CELLS);
	uint32_t row_codes = random_below(random, 3);

	query.computes = computes;
	for (uint32_t n = 1 + random_below(random, 3); n > 0; n--)
	{
		uint32_t nmasks = fill_random_window(&query, random, 3);

		for (uint32_t i = 0; i < sample->nsegments; i++)
			add_random_chain(&query, random, &sample->segments[i], nmasks, row_codes);
		if (n > 1)
			query_add_window(&query);
	}
	query_finish(&query, random_one_in(random, 4));
	return query;
}

static Query
draw_query(const Sample *sample, Random *random, bool computes)
{
	static const uint32_t counts[] = {0, 0, 0, 1, 1, 1, 2, 2, 3, 5};

	if (random_one_in(random, 4))
		return draw_chained_query(sample, random, computes);

	bool rows = random_one_in(random, 3);
	Query query = query_begin(sample, rows ? GBM_OUTPUT_ROWS : GBM_OUTPUT_CELLS);

	query.computes = computes;

	uint32_t nmasks = fill_random_window(&query, random, 5);
	uint32_t naxes = RANDOM_PICK(random, counts);
	uint32_t nmeasures = rows ? 0 : RANDOM_PICK(random, counts);
	uint32_t depth = 1 + random_below(random, 4);

	for (uint32_t i = 0; i < sample->nsegments; i++)
	{
		add_random_task(&query, random, &sample->segments[i], GBM_NONE);
		add_random_filter(&query, random, nmasks, depth);
		add_random_output(&query, random, naxes, nmeasures);
		drop_needless_row_map(&query);
	}
	query_finish(&query, random_one_in(random, 2));
	return query;
}

Query
random_chained_query(const Sample *sample, Random *random)
{
	return draw_chained_query(sample, random, false);
}

Query
random_computing_query(const Sample *sample, Random *random)
{
	return draw_query(sample, random, true);
}

Query
random_query(const Sample *sample, Random *random)
{
	return draw_query(sample, random, random_one_in(random, 3));
}
