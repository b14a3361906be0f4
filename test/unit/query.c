/*
 * query.c
 *	  Requests over a sample, put together piece by piece.
 */
#include "query.h"

#include <stdlib.h>
#include <string.h>

/* Makes room for n more items, and gives the first of them. */
#define EXTEND(query, type, array, length, n)                                                      \
	((query)->request.array = must_resize(QUERY_EDIT(query, type, array),                          \
	                                      ((query)->request.header.length + (n)) * sizeof(type)),  \
	 (query)->request.header.length += (n),                                                        \
	 QUERY_EDIT(query, type, array) + (query)->request.header.length - (n))

Query
query_begin(const Sample *sample, GbmOutput output)
{
	Query query = {.sample = sample, .request.blobs = sample->infos};
	GbmRequestHeader *header = &query.request.header;

	header->output = output;
	header->nblobs = sample->nblobs;
	header->first_block = UINT32_MAX;
	for (uint32_t i = 0; i < sample->nsegments; i++)
	{
		const GbmTask *task = &sample->segments[i].task;

		if (task->first_block < header->first_block)
			header->first_block = task->first_block;
		if (task->last_block >= header->end_block)
			header->end_block = task->last_block + 1;
	}
	return query;
}

void
query_free(Query *query)
{
	const GbmRequest *request = &query->request;
	const void *arrays[] = {request->tasks,    request->columns,     request->nodes,
	                        request->ranges,   request->axes,        request->edges,
	                        request->measures, request->block_words, query->columns};

	for (uint32_t i = 0; i < LENGTH_OF(arrays); i++)
		free((void *) arrays[i]);
}

void
query_add_task(Query *query, const Segment *segment, uint32_t mask)
{
	GbmRequestHeader *header = &query->request.header;
	GbmTask *task = EXTEND(query, GbmTask, tasks, ntasks, 1);

	query->segments[header->ntasks - 1] = segment;
	*task = segment->task;
	task->program = header->nnodes;
	task->mask = mask;
	task->first_axis = header->naxes;
	task->first_measure = header->nmeasures;
	if (mask != GBM_NONE && mask >= header->nmasks)
		header->nmasks = mask + 1;
}

const Segment *
query_latest_segment(const Query *query)
{
	return query->segments[query->request.header.ntasks - 1];
}

static uint32_t
add_column(Query *query, uint32_t number, bool with_keys)
{
	const Column *column = &query_latest_segment(query)->columns[number];
	uint32_t entry = query->request.header.ncolumns;

	*EXTEND(query, GbmColumn, columns, ncolumns, 1) =
		(GbmColumn){column->shape.ncodes, column->bitmaps, with_keys ? column->keys : GBM_NONE};
	query->columns = must_resize((void *) query->columns, (entry + 1) * sizeof(Column *));
	query->columns[entry] = column;
	return entry;
}

uint32_t
query_add_node(Query *query, GbmOp op, uint32_t operand)
{
	if (op == GBM_OP_CODES || op == GBM_OP_NULLS)
		operand = add_column(query, operand, false);
	*EXTEND(query, GbmNode, nodes, nnodes, 1) = (GbmNode){op, 1, operand, 0, 0};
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
	memcpy(EXTEND(query, GbmCodeRange, ranges, nranges, nranges), ranges,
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

		if (column->nentries > 0 && !random_one_in(random, 4))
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
	uint64_t *cuts =
		random_cuts(random, &query_latest_segment(query)->columns[column].codes, 2 * nranges);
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
	const GbmCodes *codes = &query_latest_segment(query)->columns[column].codes;
	GbmAxis axis = {add_column(query, column, false), GBM_NONE, (uint32_t) codes->ncodes + 1};

	if (nedges != GBM_NONE)
	{
		uint64_t *cuts = random_cuts(random, codes, nedges);

		if (nedges > 0 && random_one_in(random, 8))
			cuts[nedges - 1] = codes->ncodes;
		axis.first_edge = query->request.header.nedges;
		axis.nbuckets = nedges + 2;
		memcpy(EXTEND(query, uint64_t, edges, nedges, nedges), cuts, nedges * sizeof(uint64_t));
		free(cuts);
	}
	*EXTEND(query, GbmAxis, axes, naxes, 1) = axis;
}

void
query_add_measure(Query *query, uint32_t column, uint32_t flags, bool with_keys)
{
	GbmMeasure measure = {add_column(query, column, with_keys), flags};

	*EXTEND(query, GbmMeasure, measures, nmeasures, 1) = measure;
}

uint64_t *
query_add_block_words(Query *query, uint32_t nwords)
{
	return EXTEND(query, uint64_t, block_words, nblock_words, nwords);
}

void
query_finish(Query *query, bool shared_cells)
{
	GbmRequestHeader *header = &query->request.header;
	GbmTask *tasks = QUERY_EDIT(query, GbmTask, tasks);

	header->task_axes = header->naxes - tasks[header->ntasks - 1].first_axis;
	header->task_measures = header->nmeasures - tasks[header->ntasks - 1].first_measure;
	for (GbmTask *task = tasks; task < tasks + header->ntasks; task++)
	{
		uint32_t ncells = 1;

		if (task->mask != GBM_NONE)
			continue;
		if (header->output == GBM_OUTPUT_ROWS)
		{
			header->capacity += task->nrows;
			continue;
		}
		for (uint32_t i = 0; i < header->task_axes; i++)
			ncells *= query->request.axes[task->first_axis + i].nbuckets;
		task->first_cell = shared_cells ? 0 : header->capacity;
		if (task->first_cell + ncells > header->capacity)
			header->capacity = task->first_cell + ncells;
	}
}

GbmResult
result_allocate(const GbmRequestHeader *header)
{
	GbmResult result = {0};

	if (header->output == GBM_OUTPUT_ROWS)
	{
		result.tids = must_allocate(header->capacity, sizeof(GbmTid));
		result.codes = must_allocate(header->capacity, header->task_axes * sizeof(uint64_t));
	}
	else
	{
		result.counts = must_allocate(header->capacity, sizeof(uint64_t));
		result.summaries =
			must_allocate(header->capacity, header->task_measures * sizeof(GbmSummary));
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
