/*
 * query.c
 *	  Requests over a sample, put together piece by piece.
 */
#include "query.h"

#include <stdlib.h>
#include <string.h>

Query
query_begin(const Sample *sample, GbmOutput output)
{
	Query query = {.sample = sample, .request.blobs = sample->infos};

	query.request.header.output = output;
	query.request.header.nblobs = sample->nblobs;
	query_add_window(&query);
	return query;
}

#define FREE_ARRAY(name, type, check) free((void *) query->request.name);

void
query_free(Query *query)
{
	for (uint32_t i = 0; i < query->request.header.ncolumns; i++)
	{
		if (query->columns[i]->bitmaps == GBM_NONE)
			free((void *) query->columns[i]);
	}
	query->request.blobs = NULL; /* they are the sample's */
	GBM_REQUEST_ARRAYS(FREE_ARRAY)
	free((void *) query->columns);
}

GbmHeapWindow *
query_add_window(Query *query)
{
	GbmHeapWindow *window = QUERY_EXTEND(query, GbmHeapWindow, windows, 1);

	*window = (GbmHeapWindow){.first_block = UINT32_MAX,
	                          .first_block_word = query->request.header.nblock_words,
	                          .first_mask_task = query->request.header.ntasks};
	for (uint32_t i = 0; i < query->sample->nsegments; i++)
	{
		const GbmTask *task = &query->sample->segments[i].task;

		if (task->first_block < window->first_block)
			window->first_block = task->first_block;
		if (task->last_block >= window->end_block)
			window->end_block = task->last_block + 1;
	}
	return window;
}

GbmHeapWindow *
query_latest_window(Query *query)
{
	return &QUERY_EDIT(query, GbmHeapWindow, windows)[query->request.header.nwindows - 1];
}

GbmTask *
query_add_task(Query *query, const Segment *segment, uint32_t mask)
{
	GbmRequestHeader *header = &query->request.header;
	GbmHeapWindow *window = query_latest_window(query);
	GbmTask *task = QUERY_EXTEND(query, GbmTask, tasks, 1);

	query->segments[header->ntasks - 1] = segment;
	*task = segment->task;
	task->window = header->nwindows - 1;
	task->program = header->nnodes;
	task->source = GBM_NONE;
	task->sink = mask == GBM_NONE ? GBM_SINK_RESULT : GBM_SINK_MASK;
	task->mask = mask;
	task->first_axis = header->naxes;
	task->first_measure = header->nmeasures;
	if (mask != GBM_NONE)
	{
		window->nmask_tasks = header->ntasks - window->first_mask_task;
		if (mask >= window->nmasks)
			window->nmasks = mask + 1;
	}
	return task;
}

void
query_hide_random_positions(Query *query, Random *random, uint32_t rarity)
{
	GbmTask *task = query_latest_task(query);
	uint32_t *listed = must_allocate(task->nrows, sizeof(uint32_t));
	uint32_t position = random_one_in(random, 4) ? 0 : random_below(random, rarity);

	while (position < task->nrows - 1)
	{
		listed[task->nhidden++] = position;
		position += 1 + (random_one_in(random, 3) ? 0 : random_below(random, 2 * rarity));
	}
	if (task->nhidden == 0 || random_one_in(random, 2))
		listed[task->nhidden++] = task->nrows - 1;
	task->first_hidden = query->request.header.npositions;
	memcpy(QUERY_EXTEND(query, uint32_t, positions, task->nhidden), listed,
	       task->nhidden * sizeof(uint32_t));
	free(listed);
}

GbmTask *
query_latest_task(Query *query)
{
	return &QUERY_EDIT(query, GbmTask, tasks)[query->request.header.ntasks - 1];
}

const Segment *
query_latest_segment(const Query *query)
{
	return query->segments[query->request.header.ntasks - 1];
}

const Column *
query_column(const Query *query, uint32_t number)
{
	return number & COMPUTED ? query->columns[number & ~COMPUTED]
	                         : &query_latest_segment(query)->columns[number];
}

uint32_t
query_add_entry(Query *query, GbmColumn item, const Column *column)
{
	uint32_t entry = query->request.header.ncolumns;

	*QUERY_EXTEND(query, GbmColumn, columns, 1) = item;
	query->columns = must_resize((void *) query->columns, (entry + 1) * sizeof(Column *));
	query->columns[entry] = column;
	return entry;
}

uint32_t
query_add_column(Query *query, uint32_t number, bool with_keys)
{
	const Column *column = query_column(query, number);
	GbmColumn item = {column->shape.ncodes, column->bitmaps, with_keys ? column->keys : GBM_NONE};

	return number & COMPUTED ? number & ~COMPUTED : query_add_entry(query, item, column);
}

uint32_t
query_add_node(Query *query, GbmOp op, uint32_t operand)
{
	if (op == GBM_OP_CODES || op == GBM_OP_NULLS || op == GBM_OP_MAPPED)
		operand = query_add_column(query, operand, false);
	*QUERY_EXTEND(query, GbmNode, nodes, 1) = (GbmNode){op, 1, operand, 0, 0};
	return query->request.header.nnodes - 1;
}

void
query_close_node(Query *query, uint32_t node)
{
	QUERY_EDIT(query, GbmNode, nodes)[node].size = query->request.header.nnodes - node;
}

static void
add_leaf(Query *query, uint32_t column, const GbmCodeRange *ranges, uint32_t nranges)
{
	uint32_t node = query_add_node(query, GBM_OP_CODES, column);

	QUERY_EDIT(query, GbmNode, nodes)[node].first_range = query->request.header.nranges;
	QUERY_EDIT(query, GbmNode, nodes)[node].nranges = nranges;
	memcpy(QUERY_EXTEND(query, GbmCodeRange, ranges, nranges), ranges,
	       nranges * sizeof(GbmCodeRange));
}

void
query_add_range(Query *query, uint32_t column, uint64_t first, uint64_t last)
{
	add_leaf(query, column, &(GbmCodeRange){first, last}, 1);
}

static int
compare_codes(const void *a, const void *b)
{
	return (*(const uint64_t *) a > *(const uint64_t *) b) -
	       (*(const uint64_t *) a < *(const uint64_t *) b);
}

/* Sorted codes, most of which some row has, or nearly has.  They may repeat. */
static uint64_t *
random_cuts(Random *random, const GbmCodes *column, uint32_t count)
{
	uint64_t *cuts = must_allocate(count, sizeof(uint64_t));

	for (uint32_t i = 0; i < count; i++)
	{
		uint64_t code = GBM_NULL_CODE;

		if (column->codes == NULL)
			code = random_magnitude(random, random_one_in(random, 2) ? 300 : column->ncodes);
		else if (column->nentries > 0 && !random_one_in(random, 4))
			code = column->codes[random_below(random, column->nentries)];
		if (random_one_in(random, 4))
			code += (uint64_t) random_below(random, 3) - 1;
		if (random_one_in(random, 10))
			code = random_one_in(random, 2) ? 0 : column->ncodes - 1;
		cuts[i] = code < column->ncodes ? code : random_below64(random, column->ncodes);
	}
	qsort(cuts, count, sizeof(uint64_t), compare_codes);
	return cuts;
}

void
query_add_random_ranges(Query *query, Random *random, uint32_t column, uint32_t nranges)
{
	uint64_t *cuts = random_cuts(random, &query_column(query, column)->codes, 2 * nranges);
	GbmCodeRange *ranges = must_allocate(nranges, sizeof(GbmCodeRange));
	uint32_t single_rarity = 1 + random_below(random, 4);
	uint32_t count = 0;

	for (uint32_t i = 0; i < nranges; i++)
	{
		if (count > 0 && cuts[2 * i] <= ranges[count - 1].last)
			continue;
		ranges[count].first = cuts[2 * i];
		ranges[count++].last = cuts[2 * i + !random_one_in(random, single_rarity)];
	}
	add_leaf(query, column, ranges, count);
	free(cuts);
	free(ranges);
}

void
query_add_axis(Query *query, Random *random, uint32_t column, uint32_t nedges)
{
	const GbmCodes *codes = &query_column(query, column)->codes;
	GbmAxis axis = {query_add_column(query, column, false), GBM_NONE, (uint32_t) codes->ncodes + 1};

	if (nedges != GBM_NONE)
	{
		uint64_t *cuts = random_cuts(random, codes, nedges);

		if (nedges > 0 && random_one_in(random, 8))
			cuts[nedges - 1] = codes->ncodes;
		axis.first_edge = query->request.header.nedges;
		axis.nbuckets = nedges + 2;
		memcpy(QUERY_EXTEND(query, uint64_t, edges, nedges), cuts, nedges * sizeof(uint64_t));
		free(cuts);
	}
	*QUERY_EXTEND(query, GbmAxis, axes, 1) = axis;
	query_latest_task(query)->naxes++;
}

void
query_add_measure(Query *query, uint32_t column, uint32_t flags, bool with_keys)
{
	GbmMeasure measure = {query_add_column(query, column, with_keys), flags};

	*QUERY_EXTEND(query, GbmMeasure, measures, 1) = measure;
	query_latest_task(query)->nmeasures++;
}

uint64_t *
query_add_block_words(Query *query, uint32_t nwords)
{
	query_latest_window(query)->nblock_words += nwords;
	return QUERY_EXTEND(query, uint64_t, block_words, nwords);
}

void
query_finish(Query *query, bool shared_cells)
{
	GbmRequestHeader *header = &query->request.header;
	GbmTask *tasks = QUERY_EDIT(query, GbmTask, tasks);

	for (GbmTask *task = tasks; task < tasks + header->ntasks; task++)
	{
		uint32_t ncells = 1;

		if (task->sink != GBM_SINK_RESULT)
			continue;
		if (header->output == GBM_OUTPUT_ROWS)
		{
			header->capacity += task->nrows;
			header->row_codes = task->naxes;
			continue;
		}
		for (uint32_t i = 0; i < task->naxes; i++)
			ncells *= query->request.axes[task->first_axis + i].nbuckets;
		task->first_cell = shared_cells ? 0 : header->capacity;
		if (task->first_cell + ncells > header->capacity)
			header->capacity = task->first_cell + ncells;
		task->first_summary = shared_cells ? 0 : header->nsummaries;
		if (task->first_summary + ncells * task->nmeasures > header->nsummaries)
			header->nsummaries = task->first_summary + ncells * task->nmeasures;
	}
	query_ask_for_repeats(query);
}

GbmResult
result_allocate(const GbmRequestHeader *header)
{
	GbmResult result = {0};

	if (header->output != GBM_OUTPUT_CELLS)
	{
		result.tids = must_allocate(header->capacity, sizeof(GbmTid));
		result.codes = must_allocate(header->capacity, header->row_codes * sizeof(uint64_t));
	}
	else
	{
		result.counts = must_allocate(header->capacity, sizeof(uint64_t));
		result.summaries = must_allocate(header->nsummaries, sizeof(GbmSummary));
	}
	return result;
}

void
result_free(GbmResult *result)
{
	free(result->tids);
	free(result->codes);
	free(result->counts);
	free(result->summaries);
}
